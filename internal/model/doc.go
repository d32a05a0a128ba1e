// Package model has the records that the ledger stores. It is plain data and pure functions.
package model
