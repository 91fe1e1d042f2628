package testenv

// Account is a user other than the present one.
type Account struct{ user, group uint32 }
