package awake

import (
	"runtime"
	"sync"

	"golang.org/x/sys/windows"
)

// Hold lasts until release is called or this process ends.
func Hold() (release func()) {
	const continuous, systemRequired = 0x80000000, 0x1
	released := make(chan struct{})
	go func() {
		// The request belongs to a thread, which ends with this goroutine because it stays locked.
		runtime.LockOSThread()
		_, _, _ = windows.NewLazySystemDLL("kernel32.dll").NewProc("SetThreadExecutionState").Call(continuous | systemRequired)
		<-released
	}()
	return sync.OnceFunc(func() { close(released) })
}
