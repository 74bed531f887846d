-- Turns the packet comments of `rdmascope annotate` into the fields of the rdmascope plugin, for a
-- Wireshark that cannot load that plugin. It analyses nothing. To install it, copy it into the
-- folder that About Wireshark, Folders, calls Personal Lua Plugins.

-- The name is taken if the plugin is loaded, which then has all of these fields and more.
local is_free, rdma = pcall(Proto.new, "rdma", "RDMA verdicts from rdmascope annotate")
if not is_free then return end

local number, frame, seconds = ProtoField.uint32, ProtoField.framenum, ProtoField.relative_time
local flag, heading, text = ProtoField.bool, ProtoField.none, ProtoField.string

-- A phrase with # for its value, the field, its type, its title, and a value if it has but one.
-- A test holds the names, types and titles equal to the plugin's.
local rows = {
    { "stream #", "stream", number, "Stream" },
    { "priority #", "priority", number, "Priority" },
    { "anomaly", "analysis.flags", flag, "Something is out of the ordinary" },
    { "retransmission", "analysis.retransmission", flag, "This packet is being sent again" },
    { "after a timeout", "analysis.timeout", flag, "Sent again after silence" },
    { "earlier PSNs not seen", "analysis.gap", flag, "Earlier PSNs have not been seen" },
    { "out of order", "analysis.out_of_order", flag, "This packet came late" },
    { "copied by a mirror or the network", "analysis.duplicate", flag,
      "A copy made by a mirror or the network" },
    { "acknowledges nothing new", "analysis.duplicate_ack", flag, "Acknowledges nothing new" },
    { "acknowledges packets that were not captured", "analysis.acked_unseen", flag,
      "Acknowledges packets that were not captured" },
    { "first sent in frame #", "analysis.retransmission_of", frame, "First sent in frame" },
    { "copy of frame #", "analysis.duplicate_of", frame, "Copy of frame" },
    { "acknowledges frame #", "analysis.acks_frame", frame, "Acknowledges frame" },
    { "acknowledged in frame #", "analysis.acked_in", frame, "Acknowledged in frame" },
    { "NAK drawn by frame #", "analysis.nak_for", frame,
      "Refuses, or reports the hole before, frame" },
    { "drew the NAK in frame #", "analysis.nak_in", frame, "Drew the NAK in frame" },
    { "answers the READ in frame #", "analysis.read_request", frame, "Answers the READ in frame" },
    { "answers the mark in frame #", "analysis.cnp_for", frame, "Answers the mark in frame" },
    { "drew the CNP in frame #", "analysis.cnp_in", frame, "Drew the CNP in frame" },
    { "round trip # s", "analysis.ack_rtt", seconds, "Time since the request" },
    { "# bytes in flight", "analysis.in_flight", number, "Bytes in flight" },
    { "relative PSN #", "analysis.relative_psn", number, "Relative PSN" },
    { "ends a SEND", "analysis.message_verb", number, "Ends a message of kind", 0 },
    { "ends a WRITE", "analysis.message_verb", number, "Ends a message of kind", 1 },
    { "ends a READ", "analysis.message_verb", number, "Ends a message of kind", 2 },
    { "ends an atomic", "analysis.message_verb", number, "Ends a message of kind", 3 },
    { "ends a message", "analysis.message_verb", number, "Ends a message of kind", 4 },
    { "message of # bytes", "analysis.message_size", number, "Message size" },
    { "completed in # s", "analysis.message_latency", seconds, "Time to complete the message" },
    { "from LID #", "lrh.slid", number, "Source LID" },
    { "to LID #", "lrh.dlid", number, "Destination LID" },
    { "FECN set", "bth.fecn", flag, "Forward congestion notification" },
    { "BECN set", "bth.becn", flag, "Backward congestion notification" },
    { "NAK code #", "aeth.nak_code", number, "NAK code" },
    { "RNR NAK asking for a wait of # s", "aeth.rnr_wait", seconds, "Least wait" },
    { "congestion notification", "cnp", flag, "Congestion notification packet" },
    { "marked as congested", "ce", flag, "Marked as congested" },
    { "trimmed by a switch", "trimmed", flag, "Trimmed by a switch" },
    { "NACK for a trimmed packet", "trim_nack", flag, "NACK for a trimmed packet" },
    { "a switch dropped an RDMA packet", "sflow.rdma_drop", flag,
      "An RDMA packet that the switch dropped" },
    { "malformed in way #", "malformed", number, "Malformed" },
    { "bad ICRC", "icrc.status", number, "Invariant CRC status", 0 },
    { "bad VCRC", "vcrc.status", number, "Variant CRC status", 0 },
    { "PFC frame", "pfc", heading, "Priority flow control" },
    { "for priority #", "pfc.priority", number, "Priority" },
    { "pause of # quanta", "pfc.quanta", number, "Quanta" },
    { "lasting # s", "pfc.duration", seconds, "Duration" },
    { "at an inferred # Gb/s", "inferred_speed", number,
      "Link speed inferred from the traffic, in Gb/s" },
    { "PAUSE of all priorities", "pause", heading, "PAUSE of all priorities" },
    { "storage command with status #", "storage.status", number, "Status code" },
    { "the command failed", "storage.failed", flag, "The command failed" },
    { "storage command with no completion", "storage.unanswered", flag,
      "The command has no completion" },
    { "the command took # s", "storage.latency", seconds, "Latency" },
}

local fields = {
    ["finding"] = number("rdma.finding", "Finding"),
    ["finding.rule"] = text("rdma.finding.rule", "Rule"),
    ["expert.summary"] = text("rdma.expert.summary", "Summary"),
    ["expert.fix"] = text("rdma.expert.fix", "Fix"),
    ["expert.filter"] = text("rdma.expert.filter", "Evidence"),
}
local phrases = {}
for _, row in ipairs(rows) do
    local phrase, name, kind, title, value = row[1], row[2], row[3], row[4], row[5]
    fields[name] = fields[name] or kind("rdma." .. name, title)
    phrases[phrase] = { field = fields[name], kind = kind, value = value }
end
rdma.fields = fields

local experts = {}
for name, severity in pairs { note = "NOTE", warning = "WARN", error = "ERROR" } do
    experts[name] = ProtoExpert.new("rdma.expert." .. name, "A finding of rdmascope",
                                    expert.group.PROTOCOL, expert.severity[severity])
end
rdma.experts = experts

local function value_of(phrase, digits)
    if phrase.kind == flag then return true end
    if phrase.kind ~= seconds then return phrase.value or tonumber(digits:match("^%d*")) end
    local whole, nanoseconds = digits:match("^(%d+)%.(%d+)$")
    return whole and NSTime.new(tonumber(whole), tonumber(nanoseconds))
end

-- A phrase that is unknown here is from a later release, and is passed over.
local function add_verdicts(tree, verdicts)
    for words in verdicts:gmatch("[^; ][^;]*") do
        local bare = words:gsub(" %(.*", "")
        local phrase = phrases[(bare:gsub("%d[%d.]*", "#", 1))]
        local value = phrase and value_of(phrase, bare:match("%d[%d.]*") or "")
        if value or (phrase and phrase.kind == heading) then
            local item = value and tree:add(phrase.field, value) or tree:add(phrase.field)
            item:set_text((words:gsub("^%l", string.upper))):set_generated()
        end
    end
end

local comments = Field.new("frame.comment")

function rdma.dissector(_, _, root)
    local tree, finding
    for _, comment in ipairs { comments() } do
        local ours = tostring(comment.value):match("^%[rdmascope%] (.*)")
        if ours then
            tree = tree or root:add(rdma)
            local id, severity, rule, summary = ours:match("^Finding (%d+), (%a+) (%S+): (.*)")
            local fix = ours:match("^To fix finding %d+: (.*)")
            local filter = ours:match("^Filter for finding %d+: (.*)")
            if id then
                finding = tree:add(fields["finding"], tonumber(id)):set_generated()
                finding:add(fields["finding.rule"], rule)
                finding:add(fields["expert.summary"], summary)
                finding:add_proto_expert_info(experts[severity] or experts.note, rule)
            elseif not (fix or filter) then
                add_verdicts(tree, ours)
            elseif finding then
                finding:add(fields[fix and "expert.fix" or "expert.filter"], fix or filter)
            end
        end
    end
end

register_postdissector(rdma)
