install(TARGETS anygemm FILE_SET HEADERS)
