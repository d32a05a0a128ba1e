//go:build linux && amd64

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpu-snipe/snipe/internal/agent/protocol"
	"github.com/gpu-snipe/snipe/internal/sandbox"
)

// These install what `task dist` has made, so only `task dist:check` runs them.

// packaged returns the one file in dist/ whose name ends so.
func packaged(t *testing.T, suffix string) string {
	t.Helper()
	if os.Getenv("SNIPE_TEST_DIST") == "" {
		t.Skip("it needs the packages: task dist:check")
	}
	dist, err := filepath.Abs("../dist")
	must(t, err)
	paths, _ := filepath.Glob(filepath.Join(dist, "*"+suffix))
	if len(paths) != 1 {
		t.Fatalf("dist has %q for %s", paths, suffix)
	}
	return paths[0]
}

// unpacked returns the folder in a platform's archive.
func unpacked(t *testing.T, platform string) string {
	t.Helper()
	dir := t.TempDir()
	if strings.HasPrefix(platform, "windows") {
		archive := packaged(t, platform+".zip")
		tool(t, "unzip", "-q", archive, "-d", dir)
		return filepath.Join(dir, strings.TrimSuffix(filepath.Base(archive), ".zip"))
	}
	tool(t, "tar", "-xzf", packaged(t, platform+".tar.gz"), "-C", dir, "--strip-components=1")
	return dir
}

// runMainJob has the program see a job through on OpenSSH, with no Go to build an agent.
func runMainJob(t *testing.T, env []string, program ...string) {
	t.Helper()
	u := realUser(t, newOpenSSH(t, standInNVML(t, "-DOLD_DRIVER")))
	u.program, u.env = program, append(append(u.env, "PATH=/usr/bin:/bin", "SNIPE_HOME=state"), env...)
	tree{"job/train.sh": "mkdir -p out results && echo weights >out/last && echo trained >results/结果"}.Write(t, u.dir)
	u.snipe(0, strings.Fields("--type 4090 --max-price 2.2 --workdir job --checkpoint out --store cloud --output results -- sh train.sh")...).
		says("verified through nvml", "saved: 1 file(s)", " is off")
	if result, err := os.ReadFile(u.dir + "/job/results/结果"); string(result) != "trained\n" {
		t.Errorf("the result is %q, %v", result, err)
	}
	u.snipe(0, "status").says("succeeded")
	u.wantNoBill()
}

func TestDistHasEveryPlatformWithItsAgents(t *testing.T) {
	tool(t, "sh", "-c", `cd "$0" && sha256sum --check --strict SHA256SUMS`, filepath.Dir(packaged(t, "SHA256SUMS")))
	for system, program := range map[string]string{"linux": "snipe", "darwin": "snipe", "windows": "snipe.exe"} {
		for _, arch := range []string{"amd64", "arm64"} {
			dir := unpacked(t, system+"_"+arch)
			for name, want := range map[string][2]string{
				program: {system, arch}, "snipe-agent-linux-amd64": {"linux", "amd64"}, "snipe-agent-linux-arm64": {"linux", "arm64"},
			} {
				if built := tool(t, "go", "version", "-m", filepath.Join(dir, name)); !strings.Contains(built, "GOOS="+want[0]) || !strings.Contains(built, "GOARCH="+want[1]) {
					t.Errorf("%s for %s/%s is\n%s", name, system, arch, built)
				}
			}
		}
	}
}

func TestDistArchiveRunsTheMainJob(t *testing.T) {
	runMainJob(t, nil, unpacked(t, "linux_amd64")+"/snipe")
}

func TestDistFollowsTheGuidesAtTheDefaultRate(t *testing.T) {
	program := unpacked(t, "linux_amd64") + "/snipe"
	pages, _ := filepath.Glob(filepath.Dir(program) + "/docs/guides/en/*.md")
	if len(pages) == 0 {
		t.Fatal("the package has no guides")
	}
	for _, page := range pages {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			u := guideUser(t, program)
			for range 2 { // the two markets
				u.editConfig(fmt.Sprintf(", rate: %d", sandbox.Rate), "")
			}
			u.prepareFor(filepath.Base(page))
			t.Log(u.follow(page))
		})
	}
}

func TestDistDebianPackageRunsTheMainJob(t *testing.T) {
	deb, root := packaged(t, "amd64.deb"), t.TempDir()
	tool(t, "dpkg-deb", "--extract", deb, root)
	runMainJob(t, nil, root+"/usr/bin/snipe")
}

func TestDistGoInstallOutlivesItsClone(t *testing.T) {
	repository, dir := filepath.Dir(filepath.Dir(packaged(t, "SHA256SUMS"))), t.TempDir()
	tool(t, "git", "clone", "-q", "file://"+repository, dir+"/clone")
	tool(t, "env", "GOBIN="+dir, "go", "-C", dir+"/clone", "install", "./cmd/snipe")
	must(t, os.RemoveAll(dir+"/clone"))
	runMainJob(t, nil, dir+"/snipe")
}

func TestDistWindowsBuildRunsTheMainJobUnderWine(t *testing.T) {
	program, wine, dir := unpacked(t, "windows_amd64")+"/snipe.exe", need(t, "wine"), t.TempDir()
	env := []string{"WINEPREFIX=" + dir, "WINEDEBUG=-all", "LANG=C.UTF-8"}
	t.Cleanup(func() { _ = exec.Command("env", env[0], "wineserver", "--kill").Run() }) //nolint:noctx // the test's has ended
	tool(t, "env", append(env, wine, "wineboot")...)
	library := dir + "/drive_c/windows/system32/bcryptprimitives.dll"
	if _, err := os.Stat(library); err != nil {
		tool(t, "x86_64-w64-mingw32-gcc", "-shared", "-o", library, "testdata/bcryptprimitives.c", "-ladvapi32")
	}
	runMainJob(t, env, wine, program)
}

// The loader and the libraries are those of glibc 2.17, which the agent was linked against.
func TestDistAgentReadsCardsOnAnOldGlibc(t *testing.T) {
	shipped, sysroot := unpacked(t, "darwin_arm64")+"/snipe-agent-linux-amd64", os.Getenv("SNIPE_SYSROOT")
	libraries := sysroot + "/lib64:" + standInNVML(t, "--sysroot="+sysroot, "-B"+sysroot+"/usr/lib64", "-L"+sysroot+"/lib64")
	ask := func(program string) string {
		return tool(t, "sh", "-c", `echo false | "$0" --library-path "$1" "$2" agent nvml "$3" 2>&1; true`,
			sysroot+"/lib64/ld-2.17.so", libraries, program, fmt.Sprintf(`{"protocol":%d}`, protocol.Version))
	}
	if answer := ask(shipped); !strings.Contains(answer, "Stand-in RTX 4090") {
		t.Errorf("the agent answers %s", answer)
	}
	if answer := ask(binary); !strings.Contains(answer, "GLIBC_") {
		t.Errorf("this glibc is not old: an ordinary build answers %s", answer)
	}
}

// A controller on macOS or Windows, or facing an old image, has to build its agent.
func TestDistAnAgentIsBuiltFromTheEmbeddedSource(t *testing.T) {
	packaged(t, "SHA256SUMS") // a second build of everything takes minutes
	u := sandboxUser(t)
	for _, name := range []string{"GOCACHE", "GOMODCACHE"} {
		value, err := exec.CommandContext(t.Context(), "go", "env", name).Output()
		must(t, err)
		u.env = append(u.env, name+"="+strings.TrimSpace(string(value)))
	}
	u.env = append(u.env, "GOPROXY=off", "GOTOOLCHAIN=local")
	tree{"bin/getconf": "#!/bin/sh\necho glibc 2.17"}.Write(t, u.myBox())
	u.snipe(0, "--instance", "my-box", "--", `ldd ~/.snipe/bin/agent-* 2>&1; true`).says("Building snipe's agent", "not a dynamic executable")
}
