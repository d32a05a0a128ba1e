// Package filestamp tells that a file was written or replaced, even if its size and time are as before, and which disk it is on.
package filestamp
