target_sources(conebeam PRIVATE
  itk_transforms.cpp label_map.cpp number_table.cpp point_list.cpp spatial_registration.cpp
  structure_set.cpp text.cpp transform_files.cpp)

# glibc has iconv built in, but conda's header calls a library of its own.
find_package(Iconv REQUIRED)
target_link_libraries(conebeam PRIVATE Iconv::Iconv)

add_subdirectory(images)
add_subdirectory(containers)
add_subdirectory(scanners)
