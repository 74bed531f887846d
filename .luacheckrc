-- Wireshark has been built with Lua 5.1 to 5.4.
std = "min"
max_line_length = 100
read_globals = {
    "Field", "FileHandler", "NSTime", "Proto", "ProtoExpert", "ProtoField", "Struct", "expert",
    "register_filehandler", "register_postdissector", "report_failure", "wtap_encaps",
    "wtap_presence_flags", "wtap_rec_types", "wtap_tsprecs",
}
