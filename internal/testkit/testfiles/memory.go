package testfiles

import (
	"os"
	"testing"
)

// InMemory is a TestMain that puts temporary folders in memory where the system has a place for that.
// Simulations spend most of their time on a disk waiting for the ledger's synced writes. Programs may not run from there.
func InMemory(m *testing.M) {
	if dir, err := os.MkdirTemp("/dev/shm", "snipe-test-"); err == nil {
		defer os.RemoveAll(dir)
		_ = os.Setenv("TMPDIR", dir) // Best effort: if it fails, they stay on the disk.
	}
	m.Run()
}
