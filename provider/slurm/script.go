package slurm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpu-snipe/snipe/internal/base/shell"
	"github.com/gpu-snipe/snipe/provider"
)

// script writes the batch script. It has the directives, which may hold secrets and so stay off the command line.
func script(batch provider.Batch) (string, error) {
	if optionsOf(batch).has("array") {
		return "", provider.Errorf(provider.ErrRefused, "a job array would run the job several times at once")
	}
	text := "#!/bin/sh\n"
	for _, directive := range slices.Concat(batch.Directives, fields(batch)) {
		if strings.ContainsAny(directive, "\r\n") {
			return "", provider.Errorf(provider.ErrRefused, "the directive %q has a line break", directive)
		}
	}
	for _, directive := range batch.Directives {
		text += "#SBATCH " + directive + "\n"
	}
	// exec, because the warning signal goes to the script's own process only.
	return text + "exec " + shell.Quote(batch.Command...) + "\n", nil
}

// commandLine returns the shell line that submits a batch's script. model is the cluster's name for the cards, or empty.
//
// sbatch lets SBATCH_* variables beat directives, and its command line beat both. So the batch's fields go on
// the command line, and the variables for what it states are unset. The others, such as a cluster's SBATCH_ACCOUNT, still hold.
func commandLine(batch provider.Batch, mode, model string) string {
	stated := optionsOf(batch)
	// An array would run the job several times at once, and a waiting sbatch would not answer.
	unset := append([]string{"unset", "SBATCH_ARRAY_INX", "SBATCH_WAIT"}, stated.variables()...)
	argv := []string{"sbatch", mode, "--job-name=" + batch.Name, "--output=" + batch.Log, "--error=" + batch.Log, "--open-mode=append"}
	argv = append(argv, fields(batch)...)
	if batch.GPUs > 0 || stated.asksForGPUs() {
		unset = append(unset, gpuVariables...)
	}
	if batch.GPUs > 0 && !stated.asksForGPUs() {
		cards := strings.ReplaceAll(fmt.Sprintf("gpu:%s:%d", model, batch.GPUs), "::", ":")
		argv = append(argv, "--gres="+strings.TrimPrefix(stated["gres"]+","+cards, ","))
	}
	if !stated.has("no-requeue") { // a cluster's JobRequeue=0 is only the default
		argv = append(argv, "--requeue")
	}
	if batch.Warning > 0 {
		argv = append(argv, fmt.Sprintf("--signal=B:USR1@%.0f", batch.Warning.Seconds()))
	}
	return shell.Quote(unset...) + "; " + shell.Quote(argv...)
}
