package main

import (
	"slices"
	"strings"
)

// National numbers look like too much else, but for the North American ones.
var northAmerican = []string{"(N##) N##-####", "(N##)N##-####", "(N##) N## ####", "N##-N##-####", "N##.N##.####", "1-N##-N##-####"}

// phoneEnd returns the end of the phone number that starts at i, or 0.
func phoneEnd(text string, i int) int {
	if text[i] == '+' {
		return internationalEnd(text, i)
	}
	if c := at(text, i+3); text[i] != '(' && text[i] != '1' && c != '-' && c != '.' { // no shape fits most numbers
		return 0
	}
	for _, shape := range northAmerican {
		if end := i + len(shape); fits(text, i, shape) && endsPhone(text, end) {
			return end
		}
	}
	return 0
}

func endsPhone(text string, i int) bool { return endsWord(text, i) || fits(text, i, "x#") }

// internationalEnd takes as many groups of digits as still make a number.
func internationalEnd(text string, start int) (end int) {
	const maxDigits, maxLoneDigits = 15, 3
	digits := make([]byte, 0, maxDigits)
	firstGroup, loneDigits := digitsAt(text, start+1), 0
	for i := start + 1; ; {
		n := digitsAt(text, i)
		if n == 1 {
			loneDigits++
		}
		if n == 0 || len(digits)+n > maxDigits || loneDigits > maxLoneDigits {
			return end
		}
		digits = append(digits, text[i:i+n]...)
		i += n
		if endsPhone(text, i) && isDiallable(string(digits), firstGroup) && !hasDecimal(text[start:i]) {
			end = i
		}
		for _, separator := range []string{" (", ") ", ")-", " ", "-", ".", "(", ")"} {
			if strings.HasPrefix(text[i:], separator) {
				i += len(separator)
				break
			}
		}
	}
}

// hasDecimal tells "+48.8566 2.3522" from "+33.1.23.45.67.89".
func hasDecimal(number string) bool {
	for field := range strings.FieldsSeq(number) {
		if strings.Count(field, ".") == 1 {
			return true
		}
	}
	return false
}

var twoDigitCountries = strings.Fields(`20 27 30 31 32 33 34 36 39 40 41 43 44 45 46 47 48 49 51 52 53 54 55 56 57 58
	60 61 62 63 64 65 66 81 82 84 86 90 91 92 93 94 95 98`)

// isDiallable asks for more digits when the country code is not set apart, since
// "+" also starts signed numbers and the lines of a diff.
func isDiallable(digits string, firstGroup int) bool {
	switch {
	case len(digits) < minDigits || digits[0] == '0':
		return false
	case digits[0] == '1':
		return len(digits) == 11 && fits(digits, 1, "N##N")
	case digits[0] == '7':
		return len(digits) == 11
	}
	country := 3
	if slices.Contains(twoDigitCountries, digits[:2]) {
		country = 2
	}
	if firstGroup == country {
		return true
	}
	isShort := len(digits) == 10 && slices.Contains([]string{"45", "47", "65"}, digits[:2])
	return firstGroup > country && (isShort || len(digits) >= 11 && len(digits) <= 13)
}
