package activity

import "time"

// No agent runs on Windows.

func accessTime(string) time.Time { return time.Time{} }

func writeTo(_, _ string) {}
