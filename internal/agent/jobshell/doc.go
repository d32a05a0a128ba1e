// Package jobshell runs a job's shell and sees all of its processes to their end.
package jobshell
