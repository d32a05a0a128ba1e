package transfer

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
)

// Inventory records what a folder held at one moment, so that later changes can be told without comparing two clocks.
// It maps the hash of each name to that of the file's size and time, which keeps a data set's inventory small.
type Inventory map[uint64]uint64

// TakeInventory records what [Results] would list. A path that does not exist has an empty one.
func TakeInventory(path string, selection Selection) (Inventory, error) {
	all := Inventory{}
	b, info, err := newBundle(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return all, nil
	case err != nil:
		return nil, err
	case b.single:
		all.note(item{name: filepath.Base(path), info: info})
		return all, nil
	}
	err = b.fill(inventoryRules{selection.resolved(), all}, limitNothing)
	for _, m := range b.Missing {
		all[keyOfMissing(m)] = 0
	}
	return all, err
}

// Inventory records the bundle's files as they were listed.
func (b *Bundle) Inventory() Inventory {
	all := Inventory{}
	for _, e := range b.entries {
		if e.IsFile() {
			all[hashOf(e.Name)] = stampOfFile(e.Size, e.Modified)
		} else {
			all.record(b.dir, e.Name)
		}
	}
	return all
}

// Edited reports whether the file of that name in dir is in the inventory, and has changed since.
func (v Inventory) Edited(dir, name string) bool {
	_, listed := v[hashOf(name)]
	info, err := os.Stat(filepath.Join(dir, name))
	return listed && err == nil && !v.unchanged(item{name: name, info: info})
}

// Refresh records the present state of those of the named files in dir that the inventory lists.
func (v Inventory) Refresh(dir string, names []string) {
	for _, name := range names {
		if _, listed := v[hashOf(name)]; listed {
			v.record(dir, name)
		}
	}
}

// Forget takes a name off the inventory, so that the file counts as new.
func (v Inventory) Forget(name string) { delete(v, hashOf(name)) }

func (v Inventory) record(dir, name string) {
	if info, err := os.Stat(filepath.Join(dir, name)); err == nil { // one that has gone cannot be edited
		v.note(item{name: name, info: info})
	}
}

func (v Inventory) note(it item) { v[hashOf(it.name)] = stampOf(it) }

// wasMissing reports whether something could not be listed then either, for the same reason.
func (v Inventory) wasMissing(m Missing) bool {
	_, listed := v[keyOfMissing(m)]
	return listed
}

// keyOfMissing cannot be the key of a name, because no name has a NUL in it.
func keyOfMissing(m Missing) uint64 { return hashOf(m.Name + "\x00" + m.Why) }

func (v Inventory) unchanged(it item) bool {
	stamp, listed := v[hashOf(it.name)]
	return listed && stamp == stampOf(it)
}

func stampOf(it item) uint64 {
	switch {
	case it.link != "":
		return hashOf(it.link)
	case it.info.IsDir():
		return 0
	}
	return stampOfFile(it.info.Size(), it.info.ModTime().UnixNano())
}

func stampOfFile(size, modified int64) uint64 { return hashOf(fmt.Sprint(size, modified)) }

func hashOf(text string, numbers ...int64) uint64 {
	data := []byte(text)
	for _, number := range numbers {
		data = binary.LittleEndian.AppendUint64(data, uint64(number))
	}
	hash := fnv.New64a()
	_, _ = hash.Write(data) // it never fails
	return hash.Sum64()
}

// inventoryRules note every item, and put none in the bundle.
type inventoryRules struct {
	Selection
	all Inventory
}

func (r inventoryRules) inside(item) (rules, error) { return r, nil }

func (r inventoryRules) admits(_ *Bundle, it item) (bool, error) {
	if r.excludes(it) {
		return false, nil
	}
	r.all.note(it)
	return it.info.IsDir(), nil
}

func (inventoryRules) needless(item) bool { return true }
