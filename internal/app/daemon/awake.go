package daemon

import "sync"

// sharedHold lets all runs share one request to keep the computer awake.
func sharedHold(hold func() (release func())) func() (release func()) {
	var mu sync.Mutex
	var holders int
	var release func()
	return func() func() {
		mu.Lock()
		defer mu.Unlock()
		holders++
		if holders == 1 {
			release = hold()
		}
		return func() {
			mu.Lock()
			defer mu.Unlock()
			holders--
			if holders == 0 {
				release()
			}
		}
	}
}
