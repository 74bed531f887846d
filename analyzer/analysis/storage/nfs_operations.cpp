#include "analysis/storage/nfs_operations.h"

#include "analysis/storage/operation_table.h"

namespace rdmascope::storage::nfs {
namespace {

constexpr Operation compound{"COMPOUND"};
constexpr Operation callback_compound{"CB_COMPOUND"};
constexpr Operation other_program{"RPC", Operation::lengthy, /*probes=*/true};
constexpr Operation get_acl{"GETACL", Operation::ordinary, true};
constexpr Operation set_acl{"SETACL", Operation::ordinary, true};
/// Clients choose their callback programs from here on.
constexpr std::uint32_t first_transient_program = 0x40000000;

namespace v3 {
enum : std::uint32_t { read = 6, write = 7 };
}
namespace v4 {
enum : std::uint32_t {
  getattr = 9,
  putfh = 22,
  putpubfh = 23,
  putrootfh = 24,
  read = 25,
  restorefh = 31,
  savefh = 32,
  write = 38,
  sequence = 53,
  read_plus = 68,
};
}

const OperationTable& v3_procedures() {
  static const OperationTable table{
      "Procedure",
      {{1, {"GETATTR"}},  {2, {"SETATTR"}},      {3, {"LOOKUP"}},
       {4, {"ACCESS"}},   {5, {"READLINK"}},     {6, {"READ"}},
       {7, {"WRITE"}},    {8, {"CREATE"}},       {9, {"MKDIR"}},
       {10, {"SYMLINK"}}, {11, {"MKNOD"}},       {12, {"REMOVE", Operation::lengthy}},
       {13, {"RMDIR"}},   {14, {"RENAME"}},      {15, {"LINK"}},
       {16, {"READDIR"}}, {17, {"READDIRPLUS"}}, {18, {"FSSTAT"}},
       {19, {"FSINFO"}},  {20, {"PATHCONF"}},    {21, {"COMMIT", Operation::lengthy}}}};
  return table;
}

const OperationTable& v4_operations() {
  constexpr Operation::Kind lengthy = Operation::lengthy;
  // clang-format off
  static const OperationTable table{"Operation", {
      {3, {"ACCESS"}}, {4, {"CLOSE"}}, {5, {"COMMIT", lengthy}}, {6, {"CREATE"}},
      {7, {"DELEGPURGE"}}, {8, {"DELEGRETURN"}}, {9, {"GETATTR"}}, {10, {"GETFH"}}, {11, {"LINK"}},
      {12, {"LOCK"}}, {13, {"LOCKT"}}, {14, {"LOCKU"}}, {15, {"LOOKUP"}}, {16, {"LOOKUPP"}},
      {17, {"NVERIFY"}}, {18, {"OPEN"}}, {19, {"OPENATTR"}}, {20, {"OPEN_CONFIRM"}},
      {21, {"OPEN_DOWNGRADE"}}, {22, {"PUTFH"}}, {23, {"PUTPUBFH"}}, {24, {"PUTROOTFH"}},
      {25, {"READ"}}, {26, {"READDIR"}}, {27, {"READLINK"}}, {28, {"REMOVE", lengthy}},
      {29, {"RENAME"}}, {30, {"RENEW"}}, {31, {"RESTOREFH"}}, {32, {"SAVEFH"}}, {33, {"SECINFO"}},
      {34, {"SETATTR"}}, {35, {"SETCLIENTID", lengthy}}, {36, {"SETCLIENTID_CONFIRM", lengthy}},
      {37, {"VERIFY"}}, {38, {"WRITE"}}, {39, {"RELEASE_LOCKOWNER"}}, {40, {"BACKCHANNEL_CTL"}},
      {41, {"BIND_CONN_TO_SESSION", lengthy}}, {42, {"EXCHANGE_ID", lengthy}},
      {43, {"CREATE_SESSION", lengthy}}, {44, {"DESTROY_SESSION", lengthy}}, {45, {"FREE_STATEID"}},
      {46, {"GET_DIR_DELEGATION"}}, {47, {"GETDEVICEINFO"}}, {48, {"GETDEVICELIST"}},
      {49, {"LAYOUTCOMMIT", lengthy}}, {50, {"LAYOUTGET"}}, {51, {"LAYOUTRETURN"}},
      {52, {"SECINFO_NO_NAME", lengthy}}, {53, {"SEQUENCE"}}, {54, {"SET_SSV"}},
      {55, {"TEST_STATEID"}}, {56, {"WANT_DELEGATION"}}, {57, {"DESTROY_CLIENTID", lengthy}},
      {58, {"RECLAIM_COMPLETE", lengthy}}, {59, {"ALLOCATE", lengthy}}, {60, {"COPY", lengthy}},
      {61, {"COPY_NOTIFY"}}, {62, {"DEALLOCATE", lengthy}}, {63, {"IO_ADVISE"}},
      {64, {"LAYOUTERROR"}}, {65, {"LAYOUTSTATS"}}, {66, {"OFFLOAD_CANCEL"}},
      {67, {"OFFLOAD_STATUS"}}, {68, {"READ_PLUS"}}, {69, {"SEEK"}}, {70, {"WRITE_SAME", lengthy}},
      {71, {"CLONE", lengthy}}, {72, {"GETXATTR"}}, {73, {"SETXATTR"}}, {74, {"LISTXATTRS"}},
      {75, {"REMOVEXATTR"}}}};
  // clang-format on
  return table;
}

/// Steps over an operation that only prepares or accompanies another. False for any other.
bool skip_preparation(std::uint32_t code, XdrReader& arguments) {
  constexpr std::uint64_t sequence_size = 32;
  switch (code) {
    case v4::sequence:
      arguments.skip(sequence_size);
      return true;
    case v4::putfh:
      arguments.skip_opaque();
      return true;
    case v4::getattr:
      arguments.skip_words();
      return true;
    default:
      return code == v4::putpubfh || code == v4::putrootfh || code == v4::savefh ||
             code == v4::restorefh;
  }
}

/// A COMPOUND is named after its first operation that does more than prepare, or else its last.
void read_compound(XdrReader& arguments, Pdu& call) {
  constexpr std::uint64_t state_and_offset = 24;
  call.operation = &compound;
  arguments.skip_opaque();
  arguments.word();
  for (std::uint32_t left = arguments.word(); left > 0; --left) {
    const std::uint32_t code = arguments.word();
    const Operation* operation = v4_operations().find(code);
    if (!arguments.ok() || operation == nullptr) return;
    if (left > 1 && skip_preparation(code, arguments)) continue;
    call.operation = operation;
    if (code != v4::read && code != v4::read_plus && code != v4::write) return;
    arguments.skip(state_and_offset + (code == v4::write ? 4 : 0));
    call.bytes = arguments.word();
    return;
  }
}

}  // namespace

void read_arguments(const Procedure& procedure, XdrReader arguments, Pdu& call) {
  const auto [program, version, number] = procedure;
  call.operation = &other_program;
  if (number == 0) {
    call.operation = &null_call;
  } else if (program >= first_transient_program && number == 1) {
    call.operation = &callback_compound;
  } else if (program == acl_program && number <= 2) {
    call.operation = number == 1 ? &get_acl : &set_acl;
  } else if (program == nfs_program && version == 4 && number == 1) {
    read_compound(arguments, call);
  } else if (program == nfs_program && version == 3 && v3_procedures().find(number) != nullptr) {
    call.operation = v3_procedures().find(number);
    if (number != v3::read && number != v3::write) return;
    arguments.skip_opaque();
    arguments.hyper();
    call.bytes = arguments.word();
  }
}

}  // namespace rdmascope::storage::nfs
