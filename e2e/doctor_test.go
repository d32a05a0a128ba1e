//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/sandbox"
)

func (u *user) doctorsReport() string {
	u.Helper()
	files, _ := filepath.Glob(filepath.Join(u.dir, "snipe-report-*.txt"))
	if len(files) != 1 {
		u.Fatalf("the reports are %q", files)
	}
	report, err := os.ReadFile(files[0])
	must(u, err)
	return string(report)
}

func TestTheDoctorRentsTheCheapestCardAndLeavesNothing(t *testing.T) {
	u := sandboxUser(t)
	before := len(u.Market.Instances())
	u.snipe(2, "doctor", "--rent", "sandbox").says("rents 1 × RTX 3090", "should cost about ¥", "--yes")
	if len(u.Market.Requests(sandbox.PathOrder)) > 0 {
		t.Fatal("it rented unasked")
	}
	u.snipe(0, "doctor", "--rent", "sandbox", "--yes")
	report := u.doctorsReport()
	for _, want := range []string{"pass  order", "pass  login and cards", "pass  results", "pass  stops itself", "pass  delete", sandbox.PathOrder} {
		if !strings.Contains(report, want) {
			t.Errorf("the report lacks %q", want)
		}
	}
	for _, secret := range []string{sandbox.Token, sandbox.ChatSecret, filepath.Dir(u.dir) + "/"} {
		if strings.Contains(report, secret) {
			t.Errorf("the report has %q", secret)
		}
	}
	passwords := regexp.MustCompile(`root_password\W+?"(.*?)"`).FindAllStringSubmatch(report, -1)
	if len(passwords) == 0 || slices.ContainsFunc(passwords, func(match []string) bool { return regexp.MustCompile(`\w{9}`).MatchString(match[1]) }) {
		t.Errorf("the machine's password is shown as %q", passwords)
	}
	if len(u.Market.Instances()) != before || len(u.Market.Requests(sandbox.PathPowerOff)) > 0 {
		t.Errorf("an instance is left, or snipe has stopped it: %+v\n%s", u.Market.Instances(), report)
	}
}

func TestTheDoctorNamesTheStepThatFails(t *testing.T) {
	t.Parallel()
	market := quickMarket()
	for i := range market.Hosts {
		market.Hosts[i].Cards = sandbox.CardLost
	}
	market.Hosts = market.Hosts[:1]
	u := newUser(t).withSandbox(sandbox.Options{Market: market})
	u.snipe(125, "doctor", "--rent", "sandbox", "--yes")
	if report := u.doctorsReport(); !strings.Contains(report, "fail  login and cards") || !strings.Contains(report, "skip  job") {
		t.Error(report)
	}
	u.wantNoBill()
}

func TestTheDoctorDeletesAMachineThatCannotStopItself(t *testing.T) {
	t.Parallel()
	lambda := sandbox.FakeMarketOf("lambda")
	market := lambda.DemoStock(0)
	market.Timing = sandbox.Timing{}
	u := newUser(t).withSandbox(sandbox.Options{Market: market, FakeMarket: lambda})
	u.snipe(0, "doctor", "--rent", "sandbox", "--type", lambda.Type, "--yes").says("cannot stop itself")
	u.wantNoBill()
}
