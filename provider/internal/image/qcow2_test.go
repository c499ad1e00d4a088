package image

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestWhichQCOW2IsEmpty(t *testing.T) {
	const tableAt = 80
	image := func(edit func([]byte)) []byte {
		file := append([]byte("QFI\xfb"), make([]byte, 92)...)
		file[39], file[47] = 2, tableAt
		edit(file)
		return file
	}
	assert.True(t, IsEmptyQCOW2(image(func([]byte) {})))
	assert.False(t, IsEmptyQCOW2(image(func(file []byte) { file[tableAt+15] = 1 })), "it has data")
	assert.False(t, IsEmptyQCOW2(image(func(file []byte) { file[63] = 1 })), "it has a snapshot")
	assert.False(t, IsEmptyQCOW2(image(func(file []byte) { file[39] = 3 })), "its table is cut off")
	assert.False(t, IsEmptyQCOW2(image(func(file []byte) { file[40] = 0xff })), "its table is elsewhere")
	assert.False(t, IsEmptyQCOW2(make([]byte, 96)))
}
