package main

import (
	"slices"
	"strings"
)

var cardShapes = []string{
	"#### #### #### #### ###", "#### #### #### ####", "#### ###### #####", "#### ###### ####",
	"####-####-####-####-###", "####-####-####-####", "####-######-#####", "####-######-####",
}

// One number in ten passes the Luhn check, so it must also have a network's
// prefix and length. That leaves out timestamps and most ids.
var networks = []struct {
	low, high string
	lengths   []int
}{
	{"4", "4", []int{16}},       // Visa
	{"51", "55", []int{16}},     // Mastercard
	{"2221", "2720", []int{16}}, // Mastercard
	{"2200", "2204", []int{16}}, // Mir
	{"34", "34", []int{15}},     // American Express
	{"37", "37", []int{15}},     // American Express
	{"300", "305", []int{14}},   // Diners Club
	{"36", "36", []int{14}},     // Diners Club
	{"38", "38", []int{14}},     // Diners Club
	{"3528", "3589", []int{16}}, // JCB
	{"6011", "6011", []int{16}}, // Discover
	{"644", "659", []int{16}},   // Discover
	{"62", "62", []int{16, 19}}, // UnionPay
}

// cardEnd returns the end of the card number that starts at i, or 0.
func cardEnd(text string, i int) int {
	n := digitsAt(text, i)
	if n != 4 {
		if n >= 14 && at(text, i-1) != '-' && endsWord(text, i+n) && isCard(text[i:i+n]) && !isLabelledID(text[:i]) {
			return i + n
		}
		return 0
	}
	if digitsAt(text, i+5) < 4 { // as in a date
		return 0
	}
	for _, shape := range cardShapes {
		if end := i + len(shape); fits(text, i, shape) && endsWord(text, end) && isCard(canonical(card, text[i:end])) {
			return end
		}
	}
	return 0
}

func isCard(digits string) bool {
	for _, network := range networks {
		prefix := digits[:len(network.low)]
		if network.low <= prefix && prefix <= network.high && slices.Contains(network.lengths, len(digits)) {
			return passesLuhn(digits)
		}
	}
	return false
}

func passesLuhn(digits string) bool {
	sum := 0
	for i := range len(digits) {
		d := int(digits[len(digits)-1-i] - '0')
		if i%2 == 1 {
			d = 2*d%10 + 2*d/10
		}
		sum += d
	}
	return sum%10 == 0
}

// isLabelledID reports whether before ends in a label such as "user_id": or
// sheetId=.
func isLabelledID(before string) bool {
	label := strings.TrimRight(before, "\"':=# \t\r\n")
	if len(label) < 2 || !strings.EqualFold(label[len(label)-2:], "id") {
		return false
	}
	previous := at(label, len(label)-3)
	if isLower(previous) {
		return label[len(label)-2] == 'I'
	}
	return !isUpper(previous)
}
