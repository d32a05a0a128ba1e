// Package replica keeps a copy of a folder on another machine up to date, and sends only what has changed.
//
// The receiver records each file that it puts in place: which version of the source it is, and how it looked there.
// That tells an edit at the source from one in the copy:
//
//	at the source    in the copy    outcome
//	changed          unchanged      replaced
//	deleted          unchanged      deleted
//	as it was        changed        stays, and is reported
//	deleted          changed        stays, and is reported
//	changed          changed        replaced; the copy's version is set aside, and reported
//
// An update is one or more exchanges. The sender sends its listing, as the difference from the one that it sent last, and some files.
// The receiver answers with the files that it still needs. After a small edit, the first exchange has all that is needed.
// Each file is put in place whole, and what has arrived of one is kept for the next exchange.
package replica
