// Package sshauth has what Go's SSH clients in snipe share.
package sshauth

import (
	"slices"

	"golang.org/x/crypto/ssh"
)

// Password returns both ways in which a server may ask for a password, or none if it is empty.
// A server that leaves logins to PAM often offers only the second.
func Password(password string) []ssh.AuthMethod {
	if password == "" {
		return nil
	}
	answer := func(_, _ string, questions []string, _ []bool) ([]string, error) {
		return slices.Repeat([]string{password}, len(questions)), nil
	}
	return []ssh.AuthMethod{ssh.Password(password), ssh.KeyboardInteractive(answer)}
}
