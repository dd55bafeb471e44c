encode(sha256(convert_to(
    concat_ws('|', p.prosrc, p.provolatile, p.prosecdef, p.proisstrict, p.proparallel, p.proconfig),
    'UTF8'
)), 'hex')
