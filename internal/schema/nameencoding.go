package schema

// A NameEncoding describes how an agent alters the name of an MCP server or tool when
// it builds a tool name for the model. The zero value alters nothing.
type NameEncoding struct {
	// Replacement stands for one or more characters that are neither ASCII letters,
	// digits nor in Kept.
	Replacement rune
	Kept        string
	Lowercase   bool
	// TruncatedLength, if set, is the length from which a name may have lost its end.
	TruncatedLength int
	// Numbered is set where a duplicate name gets NumberSeparator and a number from 2.
	Numbered        bool
	NumberSeparator string
}
