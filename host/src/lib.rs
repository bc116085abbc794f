mod tool;
