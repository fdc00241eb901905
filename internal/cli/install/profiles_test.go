package install

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestHermesHomeOnWindowsIsUnderLocalAppData(t *testing.T) {
	localAppData := t.TempDir()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("LOCALAPPDATA", localAppData)
	setups, err := LookupSetups([]string{"hermes"})
	require.NoError(t, err)
	directory, err := setups[0].getDefaultDirectory("windows")
	require.NoError(t, err)
	require.Equal(t, filepath.Join(localAppData, "hermes"), directory)
}
