// Package filestamp tells that a file was written or replaced, even if its size and time are as before.
package filestamp
