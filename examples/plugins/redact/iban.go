package main

import (
	"strconv"
	"strings"
)

// ibanLengths gives the length of an IBAN by its country.
var ibanLengths = func() map[string]int {
	lengths := map[string]int{}
	for entry := range strings.FieldsSeq(`
		AD24 AE23 AL28 AT20 AZ28 BA20 BE16 BG22 BH22 BI27 BR29 BY28 CH21 CR22 CY28 CZ24 DE22 DJ27
		DK18 DO28 EE20 EG29 ES24 FI18 FK18 FO18 FR27 GB22 GE22 GI23 GL18 GR27 GT28 HN28 HR21 HU28
		IE22 IL23 IQ23 IS26 IT27 JO30 KW30 KZ20 LB28 LC32 LI21 LT20 LU20 LV21 LY25 MC27 MD24 ME22
		MK19 MN20 MR27 MT31 MU30 NI28 NL18 NO15 OM23 PK24 PL28 PS29 PT25 QA29 RO24 RS22 RU33 SA24
		SC31 SD18 SE24 SI19 SK24 SM27 SO23 ST25 SV28 TL23 TN24 TR26 UA29 VA22 VG24 XK20 YE30`) {
		lengths[entry[:2]], _ = strconv.Atoi(entry[2:])
	}
	return lengths
}()

// ibanEnd returns the end of the IBAN that starts at i, or 0. It is in capitals,
// and may have single spaces anywhere past its check digits.
func ibanEnd(text string, i int) int {
	if !isUpper(at(text, i+1)) || !fits(text, i+2, "##") {
		return 0
	}
	length := ibanLengths[text[i:i+2]]
	end := i + 4
	remainder := 0
	for range length - 4 {
		if at(text, end) == ' ' {
			end++
		}
		c := at(text, end)
		if !isDigit(c) && !isUpper(c) {
			return 0
		}
		remainder = mod97(remainder, c)
		end++
	}
	for j := range 4 { // the checksum reads country and check digits last
		remainder = mod97(remainder, text[i+j])
	}
	if length == 0 || remainder != 1 || !endsWord(text, end) {
		return 0
	}
	return end
}

// mod97 appends a digit, or a letter as 10 to 35, to a number modulo 97.
func mod97(remainder int, c byte) int {
	if isDigit(c) {
		return (remainder*10 + int(c-'0')) % 97
	}
	return (remainder*100 + int(c-'A') + 10) % 97
}
