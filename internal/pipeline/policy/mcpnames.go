package policy

import (
	"context"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agentaudit/agentaudit/internal/schema"
)

// Most agents report an MCP server and its tool only inside an encoded tool name. A rule
// has the real names, and the encoding cannot be reversed. So each name or pattern in a
// rule yields a name that it matches and that has the reported encoding, and the
// condition is evaluated on that name too.

const (
	serverClaim = "mcp_server_name"
	toolClaim   = "tool_name"
)

// A namePattern is a string or regular expression that a condition compares with a claim.
type namePattern struct {
	program *syntax.Prog
	// isSuffix is set if it ends with $, so that all of a match may have been truncated.
	isSuffix bool
}

// parseNamePatterns returns the patterns that the condition when compares with claim.
func parseNamePatterns(when, claim string) (patterns []namePattern) {
	const literal = `("(?:[^"\\]|\\.)*")`
	operand := `(?:\w+\(\s*)*?(?:log\.)?body\["` + claim + `"\][\s)]*`
	comparison := regexp.MustCompile(`(\w+)\(\s*` + operand + `,\s*` + literal + `|` + operand + `==\s*` + literal + `|` + literal + `\s*==\s*` + operand)
	for _, match := range comparison.FindAllStringSubmatch(when, -1) {
		expression, err := strconv.Unquote(match[2] + match[3] + match[4])
		if err != nil {
			continue
		}
		switch match[1] {
		case "IsMatch":
		case "":
			expression = "^" + regexp.QuoteMeta(expression) + "$"
		case "HasSuffix":
			expression = regexp.QuoteMeta(expression) + "$"
		default:
			expression = regexp.QuoteMeta(expression)
		}
		tree, err := syntax.Parse(expression, syntax.Perl)
		if err != nil {
			continue // The condition's parser reports it.
		}
		if program, err := syntax.Compile(tree.Simplify()); err == nil {
			patterns = append(patterns, namePattern{program, strings.HasSuffix(expression, "$")})
		}
	}
	return patterns
}

// evaluateCondition reports whether r's condition holds for s, with the MCP names as
// reported or as they may have been before the agent encoded them.
func (c *call) evaluateCondition(ctx context.Context, r *rule, s *subject) (bool, error) {
	isMatch, err := r.when.Evaluate(ctx, s.Subject)
	isMCP := s.event.Name == schema.BeforeMCPExecution || s.event.Name == schema.AfterMCPExecution
	server, tool := s.Claim(serverClaim), s.Claim(toolClaim)
	// A pass rule matches only the reported names.
	if isMatch || err != nil || !isMCP || r.action == pass || !server.IsString() || !tool.IsString() {
		return isMatch, err
	}
	defer server.Raw().SetStr(server.Str())
	defer tool.Raw().SetStr(tool.Str())
	serverNames, toolNames := decodeNames(server.Str(), c.ServerEncoding, r.serverPatterns), decodeNames(tool.Str(), c.ToolEncoding, r.toolPatterns)
	for i := 1; i < len(serverNames)*len(toolNames) && !isMatch && err == nil; i++ {
		server.Raw().SetStr(serverNames[i/len(toolNames)])
		tool.Raw().SetStr(toolNames[i%len(toolNames)])
		isMatch, err = r.when.Evaluate(ctx, s.Subject)
	}
	return isMatch, err
}

// decodeNames returns encoded, followed by names that match a pattern and have that encoding.
func decodeNames(encoded string, encoding schema.NameEncoding, patterns []namePattern) []string {
	names := []string{encoded}
	if encoding == (schema.NameEncoding{}) {
		return names
	}
	truncated := encoding.TruncatedLength > 0 && len(encoded) >= encoding.TruncatedLength
	for _, pattern := range patterns {
		for _, stem := range listStems(encoded, encoding) {
			search := nameSearch{namePattern: pattern, encoding: encoding, encoded: []rune(stem)}
			if name, found := search.findName(truncated); found && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// listStems returns encoded, with and without a duplicate's number of up to two digits.
func listStems(encoded string, encoding schema.NameEncoding) []string {
	stems := []string{encoded}
	for digitCount := 1; encoding.Numbered && digitCount <= min(2, len(encoded)-1); digitCount++ {
		number, _ := strconv.Atoi(encoded[len(encoded)-digitCount:]) // It is 0 after an error.
		if stem, found := strings.CutSuffix(encoded, encoding.NumberSeparator+strconv.Itoa(number)); found && number >= 2 {
			stems = append(stems, stem)
		}
	}
	return stems
}

// A nameSearch runs a pattern's program, depth first, over the names that have one encoding.
type nameSearch struct {
	namePattern
	encoding schema.NameEncoding
	encoded  []rune
	// extensible is set while the match may continue past the end of encoded.
	extensible bool
	// visited is indexed by instruction and position in encoded.
	visited []bool
}

func (s *nameSearch) findName(truncated bool) (string, bool) {
	s.visited = make([]bool, len(s.program.Inst)*(len(s.encoded)+1))
	// An unanchored pattern could match the lost end of any truncated name. To reach into
	// that part, a match has to start with a word of the rest, or be a suffix.
	for _, s.extensible = range slices.Compact([]bool{truncated, false}) {
		for start := range len(s.encoded) + 1 {
			startsWord := start < len(s.encoded) && (start == 0 || !isAlphanumeric(s.encoded[start-1]) || !isAlphanumeric(s.encoded[start]))
			if s.extensible && !startsWord && !s.isSuffix {
				continue
			}
			if name, found := s.extendName(slices.Clip(s.encoded[:start]), uint32(s.program.Start), start); found {
				return string(name), true
			}
		}
	}
	return "", false
}

// extendName completes name, which accounts for encoded[:position], from instruction pc.
func (s *nameSearch) extendName(name []rune, pc uint32, position int) ([]rune, bool) {
	state, instruction := int(pc)*(len(s.encoded)+1)+position, &s.program.Inst[pc]
	if s.visited[state] {
		return nil, false
	}
	s.visited[state] = true
	switch instruction.Op {
	case syntax.InstMatch:
		return append(name, s.encoded[position:]...), true
	case syntax.InstFail:
		return nil, false
	case syntax.InstAlt, syntax.InstAltMatch:
		if result, found := s.extendName(name, instruction.Out, position); found {
			return result, true
		}
		return s.extendName(name, instruction.Arg, position)
	case syntax.InstEmptyWidth:
		anchor := syntax.EmptyOp(instruction.Arg)
		if anchor&syntax.EmptyBeginText != 0 && len(name) > 0 || anchor&syntax.EmptyEndText != 0 && position < len(s.encoded) {
			return nil, false
		}
		return s.extendName(name, instruction.Out, position)
	case syntax.InstCapture, syntax.InstNop:
		return s.extendName(name, instruction.Out, position)
	}
	// The bounds of a character class stand for its other members.
	candidates := slices.Clone(instruction.Rune)
	if position < len(s.encoded) {
		candidates = append([]rune{s.encoded[position], unicode.ToUpper(s.encoded[position])}, candidates...)
	}
	for _, character := range candidates {
		if !instruction.MatchRune(character) {
			continue
		}
		for _, next := range s.listNextPositions(character, position) {
			if result, found := s.extendName(append(name, character), instruction.Out, next); found {
				return result, true
			}
		}
	}
	return nil, false
}

// listNextPositions returns where in encoded the search can continue after character.
func (s *nameSearch) listNextPositions(character rune, position int) (positions []int) {
	e := &s.encoding
	replaced := !isAlphanumeric(character) && !strings.ContainsRune(e.Kept, character)
	if e.Lowercase {
		character = unicode.ToLower(character)
	}
	if position < len(s.encoded) && (s.encoded[position] == character || replaced && s.encoded[position] == e.Replacement) {
		positions = append(positions, position+1)
	}
	if position == len(s.encoded) && s.extensible || replaced && position > 0 && s.encoded[position-1] == e.Replacement {
		positions = append(positions, position)
	}
	return positions
}

func isAlphanumeric(character rune) bool {
	return character < utf8.RuneSelf && (unicode.IsLetter(character) || unicode.IsDigit(character))
}
