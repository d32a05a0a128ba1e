package provider_test

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/gpu-snipe/snipe/provider"
	"github.com/gpu-snipe/snipe/provider/vast"
)

// Opening an account makes no request, and neither does asking what it can do.
func ExampleAs() {
	account, err := vast.Driver().Open(provider.Config{Token: "my-api-key", HTTP: &http.Client{}})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println("prices in", account.Traits().Currency)
	fmt.Println("takes bids:", provider.Has[provider.Bidder](account))
	if _, ok := provider.As[provider.Timer](account); !ok {
		fmt.Println("no timer")
	}
	// Output:
	// prices in USD
	// takes bids: true
	// no timer
}

// An order may be placed again only if its error proves that it did nothing.
func ExampleUndone() {
	for _, err := range []error{
		provider.Errorf(provider.ErrNoCapacity, "the host is full"),
		provider.Errorf(provider.ErrOutcomeUnknown, "HTTP 502"),
		errors.New("connection reset"),
	} {
		if provider.Undone(err) {
			fmt.Println("look again:", err)
		} else {
			fmt.Println("list the instances first:", err)
		}
	}
	// Output:
	// look again: no capacity: the host is full
	// list the instances first: outcome unknown: HTTP 502
	// list the instances first: connection reset
}
