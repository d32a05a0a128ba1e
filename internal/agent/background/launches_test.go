package background

import (
	"fmt"
	"slices"
	"testing"
)

func TestWhatBashListsIsRead(t *testing.T) {
	const listed = `[1]  101 Exit 3                  TOKEN="a s3cret" nohup python -u train.py > log 2>&1
[2]  102 Exit 4                  cd x && stdbuf -oL ./train 2>&1
     103 Done                    | tee x
[3]-   104 Done                    ./train
       105                       | ./score
[4]+ 106 Running                 for i in 1;
do
    sleep 1;
done &
kill
[1]+ 107 Running                 nohup tensorboard --logdir x &  (wd: /tmp)
end
[1]+ 108 Terminated              ./monitor
`
	var got []string
	for _, l := range parseLaunches(listed) {
		got = append(got, fmt.Sprintf("%d %s ended=%v %d work=%v dismissed=%v", l.PID, Label(l.command), l.Ended, l.Status, l.isWork(), l.Dismissed))
	}
	want := []string{
		"101 python train.py ended=true 3 work=true dismissed=false",
		"102 train ended=true 4 work=true dismissed=false",
		"103 tee ended=true 0 work=false dismissed=false",
		"104 train ended=true 0 work=true dismissed=false",
		"105 score ended=true 0 work=true dismissed=false",
		"106 for ended=false 0 work=true dismissed=false",
		"107 tensorboard ended=false 0 work=false dismissed=true",
		"108 monitor ended=true 143 work=true dismissed=false",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
