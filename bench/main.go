// Command bench measures agentaudit beside its alternatives in one run, and prints
// the ratios. Run it with `make bench` on a quiet machine.
package main

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

// groups holds, by name, the functions that measure rows which share their set-up.
// Each file adds its own.
var groups = map[string]func(*B){}

func main() {
	rows := flag.String("rows", "", "groups to run, separated by commas (default: all)")
	scale := flag.Float64("scale", 1, "scale factor for every workload")
	rounds := flag.Int("rounds", 5, "number of runs of each side of a comparison")
	only := new(regexp.Regexp)
	flag.TextVar(only, "only", regexp.MustCompile(""), "run only the comparisons whose names match")
	flag.Parse()

	all := slices.Sorted(maps.Keys(groups))
	chosen := all
	if *rows != "" {
		chosen = strings.Split(*rows, ",")
	}
	for _, name := range chosen {
		if groups[name] == nil {
			fmt.Fprintf(os.Stderr, "bench: no group %q: use one of %v\n", name, all)
			os.Exit(2)
		}
	}
	failed := false
	for _, name := range chosen {
		fmt.Printf("\n== %s\n", name)
		failed = !(&B{scale: *scale, rounds: max(1, *rounds), only: only}).run(groups[name]) || failed
	}
	if failed {
		os.Exit(1)
	}
}
