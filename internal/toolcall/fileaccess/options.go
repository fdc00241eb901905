package fileaccess

import (
	"slices"
	"strings"
)

func getOperands(args []string) []string {
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
}

// hasOption reports whether args has a short option in letters, or an option with the prefix long.
func hasOption(args []string, letters, long string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		short := len(arg) > 1 && arg[0] == '-' && arg[1] != '-'
		return short && strings.ContainsAny(arg, letters) || strings.HasPrefix(arg, long)
	})
}

// cutOption returns the value of the option short or long, and args without that option.
func cutOption(args []string, short, long string) (text string, rest []string) {
	for i, arg := range args {
		if text, ok := strings.CutPrefix(arg, long+"="); ok {
			return text, slices.Concat(args[:i], args[i+1:])
		}
		if (arg == short || arg == long) && i+1 < len(args) {
			return args[i+1], slices.Concat(args[:i], args[i+2:])
		}
	}
	return "", args
}

// removeOptions returns args without options and the value that follows each, which is not a file.
func removeOptions(args []string, options ...string) (rest []string) {
	for i := 0; i < len(args); i++ {
		if slices.Contains(options, args[i]) {
			i++
		} else {
			rest = append(rest, args[i])
		}
	}
	return rest
}
