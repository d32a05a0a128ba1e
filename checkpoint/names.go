package checkpoint

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// This file has what a name alone says of a file. Nothing is left unsaved for good because of it, except the scratch files of known writers.

// isLog reports whether a file is of no use for resuming.
func isLog(name string) bool {
	base, ext := path.Base(name), path.Ext(name)
	textLog := ext == ".txt" && strings.Contains(base, "log")
	return slices.Contains([]string{".log", ".out", ".err", ".wandb"}, ext) || strings.Contains(base, ".tfevents.") || textLog
}

// isJournal reports whether a file is one that is appended to. It may be all that a job resumes from.
func isJournal(name string) bool {
	return isLog(name) || hasEnding(name, ".csv", ".tsv", ".jsonl")
}

func isPicture(name string) bool {
	return hasEnding(name, ".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp")
}

func isMedia(name string) bool {
	return isPicture(name) || hasEnding(name, ".wav", ".flac", ".mp3", ".mp4", ".webm", ".html", ".pdf", ".ply", ".obj")
}

func hasEnding(name string, endings ...string) bool { return slices.Contains(endings, path.Ext(name)) }

func stemOf(name string) string { return strings.TrimSuffix(path.Base(name), path.Ext(name)) }

var settingsName = regexp.MustCompile(`^(\w+_)?(config|args|hparams|opts?|options|settings)\.(json|ya?ml|toml|txt)$|^README\.md$`)

// isSettings reports whether a file is one that a trainer writes before it has learned anything.
func isSettings(name string) bool { return settingsName.MatchString(path.Base(name)) }

var outputName = regexp.MustCompile(`(?i)^(samples?|evals?|evaluations?|preds?|predictions?|generated|generations|metrics|scores|logits|latents|features)` +
	`([-_.]?(results?|outputs?|preds?|predictions?|step|epoch|iter|\d).*)?$`)

// isOutput reports whether a file is, by its name or a folder's, what a model produced.
func isOutput(name string) bool {
	stem := stemOf(name)
	return outputName.MatchString(stem) || stem == "results" || strings.HasSuffix(stem, "_results") ||
		slices.ContainsFunc(strings.Split(path.Dir(name), "/"), outputName.MatchString)
}

var scratchName = regexp.MustCompile(`^\.tmp[[:alnum:]]{6}$|^\.nfs[0-9a-f]{8,}$`)

// isScratch knows the file that safetensors fills before it renames it, which has its full size from the start, and a deleted file on NFS.
func isScratch(base string) bool {
	return strings.HasPrefix(base, ".") && scratchName.MatchString(base)
}

const orbaxTemporary = ".orbax-checkpoint-tmp"

// looksTemporary reports whether a file or a step's folder is named like one that will be renamed when it is finished. It may as well be final.
func looksTemporary(base string, isDir bool) bool {
	if !strings.Contains(base, "tmp") {
		return false
	}
	final := strings.TrimSuffix(base, ".tmp")
	if isDir {
		final = strings.TrimPrefix(final, "tmp-")
		_, _, isStep := stepOf(final)
		return final != base && isStep
	}
	return final != base
}

// isProvisional reports whether a file, or a folder above it, has a temporary name.
func isProvisional(name string) bool {
	if !strings.Contains(name, "tmp") {
		return false
	}
	return strings.Contains(name, orbaxTemporary) || looksTemporary(path.Base(name), false) ||
		slices.ContainsFunc(strings.Split(path.Dir(name), "/"), func(dir string) bool { return looksTemporary(dir, true) })
}
