//go:build !linux

package ledger

import "os"

// Only Linux has two kinds of lock that do not exclude each other.

func lockRecord(string) (held *os.File, ok bool) { return nil, true }
func recordIsLocked(string) bool                 { return false }
