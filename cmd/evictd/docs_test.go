package main

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/spf13/pflag"
)

// mentions returns what a pattern's group matches in a page of the manual, sorted and once each.
func mentions(t *testing.T, page, pattern string) []string {
	t.Helper()
	text, err := os.ReadFile(root + "/docs/" + page)
	if err != nil {
		t.Fatal(err)
	}
	found := map[string]bool{}
	for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
		found[string(match[1])] = true
	}
	return slices.Sorted(maps.Keys(found))
}

func TestTheManualHasEachCommandAndFlag(t *testing.T) {
	rootCommand := newRootCommand(&options{})
	rootCommand.InitDefaultCompletionCmd()
	var commands, flags []string
	add := func(flag *pflag.Flag) { flags = append(flags, flag.Name) }
	rootCommand.PersistentFlags().VisitAll(add)
	for _, command := range rootCommand.Commands() {
		commands = append(commands, command.Name())
		command.LocalNonPersistentFlags().VisitAll(add)
	}
	slices.Sort(flags)
	if documented := mentions(t, "commands.md", "`--([a-z-]+)`"); !slices.Equal(documented, slices.Compact(flags)) {
		t.Errorf("the manual has the flags\n%q, and evictd\n%q", documented, flags)
	}
	if documented := mentions(t, "commands.md", "`evictd ([a-z]+)"); !slices.Equal(documented, commands) {
		t.Errorf("the manual has the commands\n%q, and evictd\n%q", documented, commands)
	}
}
