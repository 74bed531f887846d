#include "analysis/storage/status.h"

#include <fmt/format.h>

#include <span>

namespace rdmascope::storage {
namespace {

using Meaning = StatusMeaning;

constexpr Meaning nvme_meanings[] = {
    {0x001, "invalid opcode", Meaning::unsupported},
    {0x002, "invalid field in command", Meaning::unsupported},
    {0x003, "command ID conflict", Meaning::bad_request},
    {0x004, "data transfer error"},
    {0x005, "aborted for loss of power"},
    {0x006, "internal error"},
    {0x007, "aborted on request"},
    {0x008, "aborted as its queue was deleted", Meaning::routine},
    {0x009, "aborted as its fused command failed", Meaning::routine},
    {0x00a, "aborted as its fused command is missing", Meaning::bad_request},
    {0x00b, "invalid namespace or format", Meaning::unsupported},
    {0x00c, "command sequence error", Meaning::bad_request},
    {0x00d, "invalid SGL segment descriptor", Meaning::bad_request},
    {0x00e, "invalid number of SGL descriptors", Meaning::bad_request},
    {0x00f, "invalid data SGL length", Meaning::bad_request},
    {0x010, "invalid metadata SGL length", Meaning::bad_request},
    {0x011, "invalid SGL descriptor type", Meaning::bad_request},
    {0x015, "operation denied", Meaning::access},
    {0x016, "invalid SGL offset", Meaning::bad_request},
    {0x018, "inconsistent host identifier format", Meaning::access},
    {0x019, "keep-alive timer expired", Meaning::access},
    {0x01a, "invalid keep-alive timeout", Meaning::bad_request},
    {0x01b, "aborted by preempt and abort", Meaning::access},
    {0x01c, "sanitize failed"},
    {0x01d, "sanitize in progress"},
    {0x020, "namespace is write protected", Meaning::access},
    {0x021, "command interrupted"},
    {0x022, "transient transport error"},
    {0x080, "LBA out of range", Meaning::bad_request},
    {0x081, "capacity exceeded", Meaning::no_space},
    {0x082, "namespace not ready"},
    {0x083, "reservation conflict", Meaning::access},
    {0x084, "format in progress"},
    {0x101, "invalid queue identifier", Meaning::bad_request},
    {0x102, "invalid queue size", Meaning::bad_request},
    {0x103, "too many abort commands", Meaning::bad_request},
    {0x105, "too many event requests", Meaning::bad_request},
    {0x109, "invalid log page", Meaning::unsupported},
    {0x10a, "invalid format", Meaning::bad_request},
    {0x10d, "feature cannot be saved", Meaning::unsupported},
    {0x10e, "feature cannot be changed", Meaning::unsupported},
    {0x10f, "feature is not specific to a namespace", Meaning::unsupported},
    {0x180, "conflicting attributes", Meaning::bad_request},
    {0x181, "invalid protection information", Meaning::bad_request},
    {0x182, "write to a read-only range", Meaning::access},
    {0x280, "write fault", Meaning::media},
    {0x281, "unrecovered read error", Meaning::media},
    {0x282, "end-to-end guard check error", Meaning::media},
    {0x283, "end-to-end application tag check error", Meaning::media},
    {0x284, "end-to-end reference tag check error", Meaning::media},
    {0x285, "compare failure", Meaning::routine},
    {0x286, "access denied", Meaning::access},
    {0x287, "deallocated or unwritten block", Meaning::routine},
    {0x300, "internal path error", Meaning::path},
    {0x301, "asymmetric access: persistent loss", Meaning::path},
    {0x302, "asymmetric access: inaccessible", Meaning::path},
    {0x303, "asymmetric access: in transition", Meaning::path},
    {0x360, "controller pathing error", Meaning::path},
    {0x370, "host pathing error", Meaning::path},
    {0x371, "aborted by the host", Meaning::path}};

/// Fabrics commands give the command-specific codes from 0x80 meanings of their own.
constexpr Meaning nvme_connect_meanings[] = {
    {0x180, "incompatible format", Meaning::bad_request},
    {0x181, "controller busy"},
    {0x182, "invalid connect parameters", Meaning::bad_request},
    {0x183, "restart discovery", Meaning::path},
    {0x184, "host not allowed", Meaning::access},
    {0x185, "invalid queue type", Meaning::bad_request},
    {0x190, "restart discovery", Meaning::path},
    {0x191, "authentication required", Meaning::access}};

constexpr Meaning nfs_meanings[] = {
    {1, "not the owner", Meaning::routine, "PERM"},
    {2, "no such file or directory", Meaning::routine, "NOENT"},
    {5, "I/O error", Meaning::media, "IO"},
    {6, "no such device or address", Meaning::routine, "NXIO"},
    {13, "permission denied", Meaning::routine, "ACCESS"},
    {17, "file exists", Meaning::routine, "EXIST"},
    {18, "link across file systems", Meaning::routine, "XDEV"},
    {19, "no such device", Meaning::fault, "NODEV"},
    {20, "not a directory", Meaning::routine, "NOTDIR"},
    {21, "is a directory", Meaning::routine, "ISDIR"},
    {22, "invalid argument", Meaning::routine, "INVAL"},
    {27, "file too large", Meaning::no_space, "FBIG"},
    {28, "no space left", Meaning::no_space, "NOSPC"},
    {30, "read-only file system", Meaning::access, "ROFS"},
    {31, "too many links", Meaning::routine, "MLINK"},
    {63, "name too long", Meaning::routine, "NAMETOOLONG"},
    {66, "directory not empty", Meaning::routine, "NOTEMPTY"},
    {69, "quota exceeded", Meaning::no_space, "DQUOT"},
    {70, "stale file handle", Meaning::access, "STALE"},
    {71, "file handle of another server", Meaning::path, "REMOTE"},
    {10001, "illegal file handle", Meaning::access, "BADHANDLE"},
    {10002, "attributes changed meanwhile", Meaning::routine, "NOT_SYNC"},
    {10003, "stale directory cookie", Meaning::routine, "BAD_COOKIE"},
    {10004, "operation not supported", Meaning::routine, "NOTSUPP"},
    {10005, "buffer too small", Meaning::routine, "TOOSMALL"},
    {10006, "server fault", Meaning::fault, "SERVERFAULT"},
    {10007, "type not supported", Meaning::routine, "BADTYPE"},
    {10008, "try again later", Meaning::routine, "DELAY"},
    {10009, "attributes are the same", Meaning::routine, "SAME"},
    {10010, "lock is held by another", Meaning::routine, "DENIED"},
    {10011, "lease expired", Meaning::access, "EXPIRED"},
    {10012, "range is locked", Meaning::routine, "LOCKED"},
    {10013, "server is in its grace period", Meaning::fault, "GRACE"},
    {10014, "file handle expired", Meaning::access, "FHEXPIRED"},
    {10015, "share reservation denied", Meaning::routine, "SHARE_DENIED"},
    {10016, "another security flavor is needed", Meaning::routine, "WRONGSEC"},
    {10017, "client ID in use", Meaning::access, "CLID_INUSE"},
    {10018, "server is out of resources", Meaning::fault, "RESOURCE"},
    {10019, "file system is elsewhere", Meaning::routine, "MOVED"},
    {10020, "no file handle", Meaning::bad_request, "NOFILEHANDLE"},
    {10021, "minor version not supported", Meaning::routine, "MINOR_VERS_MISMATCH"},
    {10022, "stale client ID", Meaning::access, "STALE_CLIENTID"},
    {10023, "stale state ID", Meaning::access, "STALE_STATEID"},
    {10024, "old state ID", Meaning::routine, "OLD_STATEID"},
    {10025, "bad state ID", Meaning::access, "BAD_STATEID"},
    {10026, "bad sequence ID", Meaning::bad_request, "BAD_SEQID"},
    {10027, "attributes differ", Meaning::routine, "NOT_SAME"},
    {10028, "lock range not supported", Meaning::routine, "LOCK_RANGE"},
    {10029, "is a symbolic link", Meaning::routine, "SYMLINK"},
    {10031, "lease has moved", Meaning::path, "LEASE_MOVED"},
    {10032, "attribute not supported", Meaning::routine, "ATTRNOTSUPP"},
    {10033, "reclaim outside the grace period", Meaning::access, "NO_GRACE"},
    {10034, "bad reclaim", Meaning::access, "RECLAIM_BAD"},
    {10036, "arguments cannot be decoded", Meaning::bad_request, "BADXDR"},
    {10037, "locks are held", Meaning::routine, "LOCKS_HELD"},
    {10038, "wrong open mode", Meaning::routine, "OPENMODE"},
    {10039, "owner cannot be mapped", Meaning::routine, "BADOWNER"},
    {10040, "illegal character", Meaning::routine, "BADCHAR"},
    {10041, "illegal name", Meaning::routine, "BADNAME"},
    {10044, "illegal operation", Meaning::routine, "OP_ILLEGAL"},
    {10045, "lock would deadlock", Meaning::routine, "DEADLOCK"},
    {10046, "file is open", Meaning::routine, "FILE_OPEN"},
    {10047, "state revoked by the administrator", Meaning::access, "ADMIN_REVOKED"},
    {10048, "callback path is down", Meaning::path, "CB_PATH_DOWN"},
    {10052, "bad session", Meaning::access, "BADSESSION"},
    {10053, "bad slot", Meaning::bad_request, "BADSLOT"},
    {10054, "reclaim is already complete", Meaning::routine, "COMPLETE_ALREADY"},
    {10055, "connection is not bound to the session", Meaning::access, "CONN_NOT_BOUND_TO_SESSION"},
    {10058, "layout not yet available", Meaning::routine, "LAYOUTTRYLATER"},
    {10059, "no layout available", Meaning::routine, "LAYOUTUNAVAILABLE"},
    {10060, "no matching layout", Meaning::routine, "NOMATCHING_LAYOUT"},
    {10061, "conflict with a recall", Meaning::routine, "RECALLCONFLICT"},
    {10063, "sequence out of order", Meaning::bad_request, "SEQ_MISORDERED"},
    {10065, "request too big", Meaning::bad_request, "REQ_TOO_BIG"},
    {10066, "reply too big", Meaning::bad_request, "REP_TOO_BIG"},
    {10068, "retried reply was not cached", Meaning::routine, "RETRY_UNCACHED_REP"},
    {10074, "client ID is busy", Meaning::routine, "CLIENTID_BUSY"},
    {10078, "dead session", Meaning::access, "DEADSESSION"},
    {10083, "wrong type of file", Meaning::routine, "WRONG_TYPE"},
    {10087, "delegation revoked", Meaning::access, "DELEG_REVOKED"},
    {10095, "no such extended attribute", Meaning::routine, "NOXATTR"},
    {10096, "extended attribute too big", Meaning::routine, "XATTR2BIG"},
    {rpc_accept_error + 1, "RPC program unavailable", Meaning::unsupported},
    {rpc_accept_error + 2, "RPC program version not supported", Meaning::unsupported},
    {rpc_accept_error + 3, "RPC procedure unavailable", Meaning::unsupported},
    {rpc_accept_error + 4, "RPC arguments cannot be decoded", Meaning::bad_request},
    {rpc_accept_error + 5, "RPC system error"},
    {rpc_denial, "RPC version not supported", Meaning::bad_request},
    {rpc_denial + 1, "RPC authentication failed", Meaning::access},
    {rpc_rdma_error + 1, "RPC-over-RDMA version not supported", Meaning::bad_request},
    {rpc_rdma_error + 2, "RPC-over-RDMA chunks not accepted", Meaning::bad_request}};

const Meaning* find_meaning(std::span<const Meaning> meanings, std::uint32_t status) {
  for (const Meaning& meaning : meanings) {
    if (meaning.status == status) return &meaning;
  }
  return nullptr;
}

}  // namespace

StatusMeaning meaning_of(Protocol protocol, const Operation& operation, std::uint32_t status) {
  const Meaning* found = nullptr;
  if (operation.connects) found = find_meaning(nvme_connect_meanings, status);
  if (found == nullptr) {
    found = protocol == Protocol::nvme ? find_meaning(nvme_meanings, status)
                                       : find_meaning(nfs_meanings, status);
  }
  if (found != nullptr) return *found;
  if (protocol == Protocol::nfs) return {status, "unknown error"};
  switch (status >> 8) {
    case 1:
      return {status, "command-specific error", Meaning::unsupported};
    case 2:
      return {status, "media error", Meaning::media};
    case 3:
      return {status, "path error", Meaning::path};
    case 7:
      return {status, "vendor-specific error"};
    default:
      return {status, "unknown error"};
  }
}

bool is_routine(Protocol protocol, const Operation& operation, std::uint32_t status) {
  // A target ends its event requests in one way or another when it shuts down.
  if (operation.kind == Operation::open_ended) return true;
  const Meaning::Kind kind = meaning_of(protocol, operation, status).kind;
  return kind == Meaning::routine || (kind == Meaning::unsupported && operation.probes);
}

std::string status_text(Protocol protocol, const Operation& operation, std::uint32_t status) {
  if (status == 0) return "success";
  if (status == hidden_status) return "encrypted";
  const Meaning meaning = meaning_of(protocol, operation, status);
  if (protocol == Protocol::nvme) return fmt::format("{} ({:#05x})", meaning.words, status);
  if (!meaning.symbol.empty()) return fmt::format("{} ({})", meaning.words, meaning.symbol);
  if (find_meaning(nfs_meanings, status) != nullptr) return std::string{meaning.words};
  return fmt::format("{} ({})", meaning.words, status);
}

std::string status_text(const Command& command) {
  if (!command.completed()) return std::string{outcome_keys[static_cast<int>(command.outcome)]};
  return status_text(command.protocol, *command.operation, command.status);
}

}  // namespace rdmascope::storage
