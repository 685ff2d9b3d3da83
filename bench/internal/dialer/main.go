// Command dialer stands before a server, and makes one connection to the address in
// its first argument for each tool call. The other arguments are the server's command.
//
// It is not part of the server, whose start would be slower with package net in it.
package main

import (
	"bufio"
	"bytes"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
)

func main() {
	server := exec.Command(os.Args[2], os.Args[3:]...)
	server.Stdout, server.Stderr = os.Stdout, os.Stderr
	requests, _ := server.StdinPipe() // Start reports what goes wrong
	check(server.Start())
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if bytes.Contains(lines.Bytes(), []byte(`"tools/call"`)) {
			check(exchange(os.Args[1]))
		}
		_, err := io.WriteString(requests, lines.Text()+"\n")
		check(err)
	}
	requests.Close()
	check(server.Wait())
}

// exchange sends a line and reads its echo.
func exchange(address string) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	line := []byte("ping\n")
	if _, err := conn.Write(line); err != nil {
		return err
	}
	_, err = io.ReadFull(conn, line)
	return err
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
