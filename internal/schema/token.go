package schema

// TokenClaims are the claims of a JWT from which a record's "who" is built.
var TokenClaims = []string{"sub", "act", "iss", "client_id", "azp", "appid", "cid", "scope", "scp", "gty", "idtyp", "preferred_username"}
