package config

import (
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/windows"
)

const howToProtect = "have Administrators own it, and let Users only read it"

// trustedInstaller owns the system's own folders.
const trustedInstaller = "S-1-5-80-956008885-3418522649-1831038044-1853292631-2271478464"

// systemFolder asks the system, since a user can set %ProgramData%.
func systemFolder() string {
	folder, err := windows.KnownFolderPath(windows.FOLDERID_ProgramData, 0)
	if err != nil {
		folder = `C:\ProgramData`
	}
	return filepath.Join(folder, "mcphost")
}

// othersCanChange reports whether someone but an administrator can write to a file. In a
// folder on the way to one, only the right to replace what is there counts.
func othersCanChange(path string, onTheWay bool) bool {
	security, err := windows.GetNamedSecurityInfo(path, windows.SE_FILE_OBJECT, windows.OWNER_SECURITY_INFORMATION|windows.DACL_SECURITY_INFORMATION)
	if err != nil {
		return !isAbsent(err)
	}
	owner, _, err := security.Owner()
	if err != nil || !isAdministrator(owner) {
		return true
	}
	list, _, err := security.DACL()
	if err != nil || list == nil { // without a list, anyone may do anything
		return true
	}
	const deleteChild = 0x40
	rights := windows.ACCESS_MASK(windows.GENERIC_ALL | windows.WRITE_DAC | windows.WRITE_OWNER | windows.DELETE | deleteChild)
	if !onTheWay {
		rights |= windows.GENERIC_WRITE | windows.FILE_WRITE_DATA | windows.FILE_APPEND_DATA
	}
	for i := range uint32(list.AceCount) {
		var entry *windows.ACCESS_ALLOWED_ACE
		if windows.GetAce(list, i, &entry) != nil {
			return true
		}
		grants := entry.Header.AceType == windows.ACCESS_ALLOWED_ACE_TYPE && entry.Header.AceFlags&windows.INHERIT_ONLY_ACE == 0
		if grants && entry.Mask&rights != 0 && !isAdministrator((*windows.SID)(unsafe.Pointer(&entry.SidStart))) {
			return true
		}
	}
	return false
}

func isAdministrator(account *windows.SID) bool {
	return account.IsWellKnown(windows.WinBuiltinAdministratorsSid) || account.IsWellKnown(windows.WinLocalSystemSid) || account.String() == trustedInstaller
}
