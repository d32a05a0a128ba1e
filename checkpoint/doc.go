// Package checkpoint saves a folder to a store and brings it back, whole or not at all.
//
// [OpenStore] gives a [Store], and a [Writer] saves to it. [Latest] or [Find] picks a checkpoint for [Restore].
// [List], [Verify] and [Prune] look after those of a name.
//
// A checkpoint is a [Manifest] and the pieces that it names. The pieces are written first and the manifest last;
// neither is ever changed. docs/reference/formats.md gives the stored format. A manifest in a later format is
// an error wherever it is read: it is no [Damage], so nothing falls back from it, and nothing is pruned beside it.
package checkpoint
