package process

import (
	"net"
	"net/netip"
)

// FreeAddrs returns n distinct loopback addresses that nothing listens on at present.
func FreeAddrs(n int) ([]netip.AddrPort, error) {
	addrs := make([]netip.AddrPort, n)
	for i := range addrs {
		listener, err := net.Listen("tcp4", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		if addrs[i], err = netip.ParseAddrPort(listener.Addr().String()); err != nil {
			return nil, err
		}
	}
	return addrs, nil
}
