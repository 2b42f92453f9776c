target_sources(conebeam PRIVATE
  itk_transforms.cpp number_table.cpp point_list.cpp text.cpp transform_files.cpp)

add_subdirectory(images)
add_subdirectory(containers)
add_subdirectory(scanners)
