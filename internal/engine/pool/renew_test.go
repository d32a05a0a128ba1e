package pool

import "testing"

func TestFetchPassesOverARenewal(t *testing.T) {
	simulate(t, withMyBox("shutdown", 1, false), func(w *world) {
		w.snipe(0, "--instance my-box --name work -- train 1")
		if status, err := Renew(w.Context(), w.env, "", "sandbox", myBox); status != 0 || err != nil {
			w.Fatal(status, err)
		}
		w.wantAccount("shutdown")
		if state, err := findFetchable(w.env, ""); err != nil || state.Name != "work" {
			w.Errorf("%+v, %v", state, err)
		}
	})
}
