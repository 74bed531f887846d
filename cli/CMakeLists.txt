find_package(Boost REQUIRED COMPONENTS program_options)
find_package(absl REQUIRED)

add_executable(rdmascope)
rdmascope_add_folders(rdmascope .)
rdmascope_list_files(command_catalog Command commands commands)
target_include_directories(rdmascope PRIVATE .)
target_link_libraries(rdmascope PRIVATE analyzer Boost::program_options absl::time)

install(TARGETS rdmascope)
