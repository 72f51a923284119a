\getenv password NODE_PASSWORD
CREATE ROLE reins_node LOGIN PASSWORD :'password';
