Layout = str
quad_mesh = None
