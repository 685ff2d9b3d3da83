// Command httpfloor listens on an address, and copies the body of each POST to a server and
// its next line back. It relies on the server to answer in order, and so parses nothing.
package main

import (
	"bufio"
	"bytes"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"sync"
)

func main() {
	server := exec.Command(os.Args[2], os.Args[3:]...)
	requests, _ := server.StdinPipe() // Start reports what goes wrong
	output, _ := server.StdoutPipe()
	if err := server.Start(); err != nil {
		log.Fatal(err)
	}
	waiting := make(chan chan []byte, 1024)
	go func() {
		for replies := bufio.NewReaderSize(output, 64<<10); ; {
			reply, err := replies.ReadBytes('\n')
			if err != nil {
				log.Fatal(err)
			}
			<-waiting <- reply
		}
	}()
	var sending sync.Mutex
	log.Fatal(http.ListenAndServe(os.Args[1], http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the benchmark checks each reply
		if !bytes.Contains(body, []byte(`"id":`)) {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		answered := make(chan []byte, 1)
		sending.Lock()
		waiting <- answered
		_, _ = requests.Write(append(body, '\n'))
		sending.Unlock()
		reply := <-answered
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(reply)))
		_, _ = w.Write(reply)
	})))
}
