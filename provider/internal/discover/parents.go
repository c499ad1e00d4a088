package discover

import "github.com/libvirt-native/pulumi-libvirt-native/provider/internal/usage"

const noParent = -1

// member is an object that the stack will have after the import. It has a URN if the stack has it already.
type member struct {
	object
	existingResource
	name string
}

// parents returns the index of each object's parent, or noParent.
//
// An import file cannot state dependencies, but it can state parents, and the engine deletes resources level by level, the
// deepest first. So each object is the child of the deepest one that it uses, and is then deleted before all that it uses.
func parents(objects []member) []int {
	byKey := indexByKey(objects)
	// A depth is 0 until the object is placed, and -1 while that goes on, so that a cycle of backing files ends.
	parent, depth := make([]int, len(objects)), make([]int, len(objects))
	for i, o := range objects {
		parent[i], depth[i] = noParent, o.depth
	}
	var place func(int)
	place = func(i int) {
		if depth[i] != 0 {
			return
		}
		depth[i] = -1
		deepest := 0
		for _, key := range objects[i].Uses {
			used, listed := byKey[key]
			if !listed {
				continue
			}
			place(used)
			if depth[used] > deepest || (depth[used] == deepest && used < parent[i]) {
				parent[i], deepest = used, depth[used]
			}
		}
		depth[i] = deepest + 1
	}
	for i := range objects {
		place(i)
	}
	return parent
}

// indexByKey finds objects by the keys that others use them by.
func indexByKey[T interface{ keys() []usage.Key }](objects []T) map[usage.Key]int {
	byKey := map[usage.Key]int{}
	for i, o := range objects {
		for _, key := range o.keys() {
			if key.Name != "" {
				byKey[key] = i
			}
		}
	}
	return byKey
}

func (o object) keys() []usage.Key { return o.Keys }
