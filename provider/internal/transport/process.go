package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

const (
	// exitGrace is how long a program that has closed its output gets to write its error and exit.
	exitGrace = 5 * time.Second
	maxStderr = 4096
)

// extTransport speaks to the daemon through a program of the user's.
type extTransport struct{ command string }

func newExtTransport(to target) (transport, error) {
	if to.params["command"] == "" {
		return nil, errors.New("the ext transport needs command=PROGRAM")
	}
	return extTransport{command: to.params["command"]}, nil
}

func (t extTransport) dial(ctx context.Context) (net.Conn, error) { return dialProcess(ctx, t.command) }

// ExitError says that a program which carried a connection has exited, and quotes its standard error.
type ExitError struct {
	program, status, stderr string
	code                    int // -1 after a signal
}

func (e *ExitError) Error() string {
	return fmt.Sprintf("%s ended: %s", e.program, cmp.Or(e.stderr, e.status))
}

// processConn is a connection over a program's standard input and output.
type processConn struct {
	input, output *os.File
	kill          context.CancelFunc
	// exited is closed once exit is set.
	exited chan struct{}
	exit   *ExitError
}

// dialProcess starts a program, and returns once a daemon has answered through it.
func dialProcess(ctx context.Context, program string, args ...string) (net.Conn, error) {
	conn, err := startProcess(program, args)
	if err != nil {
		return nil, err
	}
	if _, err = greet(ctx, conn); err == nil {
		return conn, nil
	}
	_ = conn.Close()
	if ctx.Err() != nil {
		return nil, fmt.Errorf("%w (%w)", context.Cause(ctx), conn.exit)
	}
	return nil, err
}

func startProcess(program string, args []string) (*processConn, error) {
	// Not the pipes of exec.Cmd, which Wait closes while there may be more to read.
	stdin, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	output, stdout, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, input.Close())
	}
	defer stdout.Close()

	life, kill := context.WithCancel(context.Background())
	cmd := exec.CommandContext(life, program, args...)
	cmd.Stdin, cmd.Stdout, cmd.WaitDelay = stdin, stdout, time.Second
	// The ssh that reaches a jump host does not inherit BatchMode. It has no terminal to ask on, and now no dialog.
	cmd.Env = append(os.Environ(), "SSH_ASKPASS_REQUIRE=never")
	detach(cmd)

	c := &processConn{input: input, output: output, kill: kill, exited: make(chan struct{})}
	started := make(chan error)
	go c.supervise(cmd, started)
	if err := <-started; err != nil {
		_ = c.Close()
		return nil, fmt.Errorf("%w; install it, or give its path as command= in the provider's uri", err)
	}
	return c, nil
}

func (c *processConn) supervise(cmd *exec.Cmd, started chan<- error) {
	// Linux sends the parent-death signal when the thread that started the child ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(c.exited)
	var stderr lastBytes
	cmd.Stderr = &stderr
	err := cmd.Start()
	started <- err
	if err == nil {
		_ = cmd.Wait() // ProcessState says the same.
		words := strings.Join(strings.Fields(string(stderr)), " ")
		c.exit = &ExitError{
			program: filepath.Base(cmd.Path), status: cmd.ProcessState.String(), stderr: words, code: cmd.ProcessState.ExitCode(),
		}
	}
}

func (c *processConn) Read(p []byte) (int, error) {
	n, err := c.output.Read(p)
	return n, c.explain(err)
}

func (c *processConn) Write(p []byte) (int, error) {
	n, err := c.input.Write(p)
	return n, c.explain(err)
}

// explain replaces "EOF" or "broken pipe" with what the program said.
func (c *processConn) explain(err error) error {
	if err == nil {
		return nil
	}
	defer time.AfterFunc(exitGrace, c.kill).Stop()
	<-c.exited
	return c.exit
}

// Close returns when the program has ended.
func (c *processConn) Close() error {
	c.kill()
	<-c.exited
	return errors.Join(c.input.Close(), c.output.Close())
}

func (*processConn) LocalAddr() net.Addr                  { return &net.UnixAddr{Net: "pipe"} }
func (*processConn) RemoteAddr() net.Addr                 { return &net.UnixAddr{Net: "pipe"} }
func (c *processConn) SetReadDeadline(t time.Time) error  { return c.output.SetReadDeadline(t) }
func (c *processConn) SetWriteDeadline(t time.Time) error { return c.input.SetWriteDeadline(t) }

func (c *processConn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}

// lastBytes keeps the end of what is written, where the reason for a failure is.
type lastBytes []byte

func (b *lastBytes) Write(p []byte) (int, error) {
	*b = append(*b, p...)
	*b = (*b)[max(0, len(*b)-maxStderr):]
	return len(p), nil
}
