package output

import (
	"io"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/agentaudit/agentaudit/internal/platform/termescape"
)

const (
	// maxBufferedRows is the number of rows that are measured before any is written.
	maxBufferedRows = 500
	// maxColumnWidth limits the padding of a column. Longer values are not truncated.
	maxColumnWidth = 44
	// minLastColumnWidth is the minimum width to which the last column is truncated.
	minLastColumnWidth = 48
)

// A table aligns rows with a bounded buffer. Column widths never decrease.
type table struct {
	out           io.Writer
	terminalWidth int
	header        []string
	widths        []int
	rows          [][]string
}

func newAlignedTable(out io.Writer, terminalWidth int, header ...string) *table {
	return &table{out: out, terminalWidth: terminalWidth, header: header}
}

func (g *table) addRow(cells ...string) error {
	if header := g.header; header != nil {
		g.header = nil
		_ = g.addRow(header...) // The first row is only buffered.
	}
	for i, cell := range cells {
		if cells[i] = termescape.Escape(cell); cell == "" && i < len(cells)-1 {
			cells[i] = "-"
		}
		if i == len(g.widths) {
			g.widths = append(g.widths, 0)
		}
		g.widths[i] = max(g.widths[i], min(getTextWidth(cells[i]), maxColumnWidth))
	}
	if g.rows = append(g.rows, cells); len(g.rows) < maxBufferedRows {
		return nil
	}
	return g.Flush()
}

func (g *table) Flush() error {
	var out strings.Builder
	for _, cells := range g.rows {
		used, last := 0, len(cells)-1
		var line strings.Builder
		for i, cell := range cells[:last] {
			pad := max(g.widths[i]-getTextWidth(cell), 0) + 2
			line.WriteString(cell)
			line.WriteString(strings.Repeat(" ", pad))
			used += getTextWidth(cell) + pad
		}
		if g.terminalWidth > 0 {
			cells[last] = truncateText(cells[last], max(g.terminalWidth-used, minLastColumnWidth))
		}
		out.WriteString(strings.TrimRight(line.String()+cells[last], " ") + "\n")
	}
	g.rows = g.rows[:0]
	_, err := io.WriteString(g.out, out.String())
	return err
}

func getRuneWidth(r rune) int {
	if r < 0x300 {
		return 1
	}
	if unicode.Is(unicode.Mn, r) {
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// getTextWidth returns the width of text in terminal columns.
func getTextWidth(text string) (n int) {
	for _, r := range text {
		n += getRuneWidth(r)
	}
	return n
}

func truncateText(text string, limit int) string {
	if getTextWidth(text) > limit {
		for position, r := range text {
			if limit -= getRuneWidth(r); limit < 1 {
				return text[:position] + "…"
			}
		}
	}
	return text
}
