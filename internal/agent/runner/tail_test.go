package runner

import "testing"

func TestTheLogsTailHasNoSecretsForTheChat(t *testing.T) {
	var w worker
	w.attempt = &attempt{}
	w.spec.Env = []string{"DB_PWD=correct-horse", "DATA=/root/datasets"}
	got := w.tail("correct-horse /root/datasets postgres://me:hunter2@db:5432/x http://host:80/a@b")
	if want := "*** /root/datasets postgres://***@db:5432/x http://host:80/a@b"; got != want {
		t.Errorf("got %q", got)
	}
}
