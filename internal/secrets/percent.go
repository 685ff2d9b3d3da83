package secrets

import "strings"

// unescaped lists, for each common encoder, the punctuation that it leaves alone.
var unescaped = []string{
	"-_.~",                 // RFC 3986, Go's QueryEscape
	"-_.",                  // PHP's urlencode
	"-_.*",                 // HTML forms, Java
	"-_.~/",                // Python's quote
	"-_.~!*'()",            // encodeURIComponent
	"-_.~!*'();/?:@&=+$,#", // encodeURI
	"-_.~!*'()&+$,%",       // a password in JavaScript's URL
	"-_.~$&+=:@",           // Go's PathEscape
	"-_.~$&+=:@/,;",        // a path in Go's URL
	"-_.~$&+=,;",           // a password in Go's URL
}

// percentEncodings returns the ways in which URLs spell a value, with repeats.
func percentEncodings(value string) (spellings []string) {
	for _, kept := range unescaped {
		for _, digits := range []string{"0123456789ABCDEF", "0123456789abcdef"} {
			spelling := percentEncode(value, kept, digits)
			spellings = append(spellings, spelling, strings.ReplaceAll(spelling, "%20", "+"))
		}
	}
	return spellings
}

func percentEncode(value, kept, digits string) string {
	encoded := make([]byte, 0, len(value))
	for _, c := range []byte(value) {
		if isLetter(rune(c)) || isDigit(rune(c)) || strings.IndexByte(kept, c) >= 0 {
			encoded = append(encoded, c)
		} else {
			encoded = append(encoded, '%', digits[c>>4], digits[c&15])
		}
	}
	return string(encoded)
}
