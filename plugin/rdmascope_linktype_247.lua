-- Lets Wireshark 4.0 open pcap files of link type 247, which tcpdump writes on InfiniBand ports.
-- It is in Lua because Debian ships no wtap-int.h, without which a reader cannot be built in C.

local infiniband_link_type = 247
local file_header_size = 24
local record_header_size = 16
local longest_record = 262144

-- By the file's first four bytes.
local dialects = {
    ["\212\195\178\161"] = { order = "<", tick = 1000 },
    ["\161\178\195\212"] = { order = ">", tick = 1000 },
    ["\77\60\178\161"] = { order = "<", tick = 1 },
    ["\161\178\60\77"] = { order = ">", tick = 1 },
}

local function open(file, capture)
    local header = file:read(file_header_size)
    local dialect = header and #header == file_header_size and dialects[header:sub(1, 4)]
    if not dialect then return false end
    local snap_length, link_type = Struct.unpack(dialect.order .. "I4I4", header, 17)
    if link_type % 0x10000 ~= infiniband_link_type then return false end
    capture.encap = wtap_encaps.INFINIBAND
    capture.snapshot_length = math.min(snap_length, longest_record)
    capture.time_precision = dialect.tick == 1 and wtap_tsprecs.NSEC or wtap_tsprecs.USEC
    capture.private_table = dialect
    return true
end

local function damaged(offset, cause)
    report_failure(string.format("The capture is damaged at byte %d: %s.", offset, cause))
    return false
end

local function read_record(file, capture, frame)
    local dialect = capture.private_table
    local offset = file:seek()
    local header = file:read(record_header_size)
    if not header then return false end
    if #header < record_header_size then return damaged(offset, "it ends inside a record") end
    local seconds, ticks, captured, original = Struct.unpack(dialect.order .. "I4I4I4I4", header)
    if captured > longest_record then return damaged(offset, "a record's length is absurd") end
    local data = captured > 0 and file:read(captured) or ""
    if #data < captured then return damaged(offset, "it ends inside a record") end
    local nanoseconds = ticks * dialect.tick
    frame.data = data
    frame.rec_type = wtap_rec_types.PACKET
    frame.flags = wtap_presence_flags.TS + wtap_presence_flags.CAP_LEN
    frame.encap = wtap_encaps.INFINIBAND
    frame.time = NSTime.new(seconds + math.floor(nanoseconds / 1e9), nanoseconds % 1000000000)
    frame.captured_length = captured
    frame.original_length = math.max(original, captured)
    return offset
end

local function read_record_at(file, capture, frame, offset)
    file:seek("set", offset)
    return read_record(file, capture, frame) ~= false
end

-- "rms": it reads, knows its files by their magic number, and is asked before the pcap reader.
local reader = FileHandler.new("pcap of InfiniBand link type 247", "pcap247",
                               "pcap as tcpdump writes it on an InfiniBand port", "rms")
reader.read_open = open
reader.read = read_record
reader.seek_read = read_record_at
reader.extensions = "pcap;cap"
register_filehandler(reader)
