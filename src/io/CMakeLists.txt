target_sources(conebeam PRIVATE
  itk_transforms.cpp label_map.cpp number_table.cpp point_list.cpp spatial_registration.cpp
  structure_set.cpp text.cpp transform_files.cpp)

add_subdirectory(images)
add_subdirectory(containers)
add_subdirectory(scanners)
