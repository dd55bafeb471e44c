-- Whether policies decide which rows of the table $1.$2 this role sees.
SELECT row_security_active(format('%I.%I', $1::text, $2::text)) AS hidden
