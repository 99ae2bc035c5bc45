package probe

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Amount is a number of bytes, inodes or PIDs. It is a flag.Value, written as 1500 or 300Mi.
type Amount int64

// Byte sizes.
const (
	KiB Amount = 1 << 10
	MiB Amount = 1 << 20
	GiB Amount = 1 << 30
)

var units = []struct {
	suffix string
	size   Amount
}{{"Gi", GiB}, {"Mi", MiB}, {"Ki", KiB}}

// String uses the largest unit that is exact.
func (a Amount) String() string {
	for _, unit := range units {
		if a != 0 && a%unit.size == 0 {
			return strconv.FormatInt(int64(a/unit.size), 10) + unit.suffix
		}
	}
	return strconv.FormatInt(int64(a), 10)
}

// Set parses text.
func (a *Amount) Set(text string) error {
	digits, size := text, Amount(1)
	for _, unit := range units {
		if rest, ok := strings.CutSuffix(text, unit.suffix); ok {
			digits, size = rest, unit.size
		}
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || n < 0 || Amount(n) > math.MaxInt64/size {
		return fmt.Errorf("%q is not an amount such as 1500 or 300Mi", text)
	}
	*a = Amount(n) * size
	return nil
}
