package runner

import (
	"context"
	"fmt"
	"hash/crc32"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gpu-snipe/snipe/internal/agent/jobshell"
	"github.com/gpu-snipe/snipe/internal/msg"
)

// sharedHost is a shared server, or the nodes of a batch job.
type sharedHost struct {
	*attempt
	cards *cards
}

// fit adapts a job to a shared machine: its environment, its container, its nodes.
func (h *sharedHost) fit(ctx context.Context, job *jobshell.Job) (cleanUp func(), err error) {
	shared, cleanUp := h.spec.Shared, func() {}
	if batch := shared.Batch; batch != nil {
		job.Grace, job.Prefix = max(batch.Warning/2, time.Second), batch.Spread
		if h.Getenv("CUDA_VISIBLE_DEVICES") == h.cards.devices { // the scheduler's numbering is its own
			job.Env = slices.DeleteFunc(job.Env, func(entry string) bool { return entry == "CUDA_DEVICE_ORDER=PCI_BUS_ID" })
		}
		if batch.Terminate != "" {
			job.Terminate = func() error { return h.Shell(ctx, batch.Terminate) }
		}
		if batch.Nodes > 1 {
			job.Env = append(h.rendezvous(batch.Nodes), job.Env...)
		}
	}
	job.Watch = h.cards.watchForOthers(*job)
	if shared.Container == "" {
		return cleanUp, nil
	}

	// The setup belongs inside, where the job's software is.
	inside := jobshell.Argv(job.Command, "sh")
	if job.Setup != "" {
		inside, job.Setup = append([]string{"sh", "-c", `set -e; eval "$0"; exec "$@"`, job.Setup}, inside...), ""
	}
	imageFile := strings.HasSuffix(shared.Container, ".sif") || strings.Contains(shared.Container, "://")
	// Docker's containers are its daemon's children, outside a batch job's limits.
	if docker := findProgram("docker"); docker != "" && !imageFile && shared.Batch == nil {
		name := fmt.Sprintf("snipe-%s-%d", h.spec.Origin.RunID, h.spec.Origin.Attempt)
		job.Container, err = jobshell.NewContainer(job.Shell.Dir)
		if err != nil {
			return nil, err
		}
		job.Watch = nil // the container sees no card but its own
		job.Command = append(h.dockerCommand(docker, name, job), job.Container.Command(inside)...)
		// Killing the client does not end its container.
		return func() { _ = exec.CommandContext(ctx, docker, "rm", "-f", name).Run() }, nil
	}
	// It may only be on the PATH of the job's login shell.
	apptainer, image := findProgram("apptainer", "singularity"), shared.Container
	if apptainer == "" && shared.Inherit {
		return nil, msg.NoContainerRuntime.With("host", h.Hostname)
	} else if apptainer == "" {
		apptainer = "apptainer"
	}
	if !imageFile {
		image = "docker://" + image
	}
	job.Command = []string{apptainer, "exec", "--nv", "--pwd", job.Dir}
	for _, dir := range h.mounts() {
		job.Command = append(job.Command, "--bind", dir)
	}
	job.Command = append(append(job.Command, image), inside...)
	return cleanUp, nil
}

func findProgram(names ...string) string {
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return ""
}

// mounts are the folders that a container needs, at the same paths.
func (h *sharedHost) mounts() []string {
	dirs := []string{h.spec.Dir}
	if dir := h.sourceAt(h.spec.Checkpoint).Dir; !strings.HasPrefix(dir+"/", h.spec.Dir+"/") {
		dirs = append(dirs, dir)
	}
	if h.spec.Script != "" {
		dirs = append(dirs, h.folder.Path("script"))
	}
	return dirs
}

func (h *sharedHost) dockerCommand(docker, name string, job *jobshell.Job) []string {
	var devices, inside []string
	for i, card := range h.cards.given {
		devices, inside = append(devices, card.UUID), append(inside, strconv.Itoa(i))
		if card.UUID == "" {
			devices[i] = strconv.Itoa(card.Index)
		}
	}
	command := []string{
		docker, "run", "--rm", "--init", "--interactive", "--name", name, "--ipc=host", "--user", fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid()),
		// Docker reads this value as CSV, hence the quotes. Inside, the cards count from 0.
		"--gpus", `"device=` + strings.Join(devices, ",") + `"`, "--env", "CUDA_VISIBLE_DEVICES=" + strings.Join(inside, ","), "--workdir", job.Dir,
	}
	command = append(command, job.Container.Options()...)
	for _, dir := range h.mounts() {
		command = append(command, "--volume", dir+":"+dir)
	}
	for _, entry := range job.Env {
		// By name only: the values may be secrets, and arguments are public.
		if name, _, _ := strings.Cut(entry, "="); name != "CUDA_VISIBLE_DEVICES" {
			command = append(command, "--env", name)
		}
	}
	return append(command, h.spec.Shared.Container)
}

// rendezvous returns the variables of a job on several nodes. torchrun reads its options from those named PET_.
// The agent runs on the first node, which has rank 0.
func (h *sharedHost) rendezvous(nodes int) (env []string) {
	port := 20000 + crc32.ChecksumIEEE(fmt.Append(nil, h.spec.Origin))%10000 // so that jobs on one node differ
	for _, entry := range []string{
		"MASTER_ADDR=" + h.Hostname, fmt.Sprint("MASTER_PORT=", port), fmt.Sprint("NNODES=", nodes), fmt.Sprint("NPROC_PER_NODE=", h.cards.count()),
	} {
		env = append(env, entry, "PET_"+entry)
	}
	return env
}
