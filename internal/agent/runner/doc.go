// Package runner looks after one job: it verifies the cards, restores, runs the job and saves its checkpoints.
package runner
