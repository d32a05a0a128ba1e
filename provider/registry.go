package provider

// Registry is the set of drivers in a program. The zero value has none.
type Registry struct {
	Drivers []Driver
	// Lookup, if set, finds further drivers while the program runs. It is asked only for names that Drivers lacks.
	Lookup func(name string) (Driver, bool)
}

// Find returns the driver of that name.
func (r Registry) Find(name string) (Driver, bool) {
	for _, d := range r.Drivers {
		if d.Name == name {
			return d, true
		}
	}
	if r.Lookup == nil {
		return Driver{}, false
	}
	return r.Lookup(name)
}

// Names returns the names of Drivers, in their order.
func (r Registry) Names() (names []string) {
	for _, d := range r.Drivers {
		names = append(names, d.Name)
	}
	return names
}
